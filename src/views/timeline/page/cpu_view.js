/* A track for each CPU: who ran there, and under that its interrupts. */
import { describeCpuSpan } from "./describe.js";
import { byId, clamp, el } from "./dom.js";
import { formatBusy } from "./format.js";
import { drawOutline } from "./marks.js";
import { pickedSpan, selectTask } from "./navigate.js";
import { paintCpu, paintIrqs } from "./paint.js";
import { Panel, spanNear } from "./panel.js";
import { onDrag } from "./pointer.js";
import { BUSY, IDLE, RUNNING, UNKNOWN, UNTRACED } from "./states.js";
/** @import { Spot } from "./panel.js" */
/** @import { Strip } from "./paint.js" */
/** @import { Store } from "./store.js" */
/** @typedef {import("./types.js").Trace["cpus"][number]} Cpu */

/** The part of a row that interrupts take, if the trace has any. */
const IRQ_SHARE = 0.27;
/** Rows shrink so that all CPUs fit, down to this. Under a label's height only some have one. */
const LEAST_CPU_PX = 3;
const CPU_LABEL_PX = 12;
const USUAL_CPU_SHARE = 45;

export class CpuView {
  /** @param {Store} store */
  constructor(store) {
    const { cpus } = store.trace;
    this.store = store;
    this.irqShare = cpus.some(({ irqs }) => irqs.count > 1) ? IRQ_SHARE : 0;
    /** @type {Panel<Cpu>} */
    this.panel = new Panel(store, "cpus", {
      name: (cpu) => this.#name(cpu),
      backdrop: () => null,
      paint: (cpu, strip) => this.#paint(cpu, strip),
      mark: () => this.#mark(),
      describe: (spot) => this.#describe(spot),
      pick: (spot) => this.#pick(spot),
    });
    byId("cpus").hidden = byId("splitter").hidden = !cpus.length;
    this.#startSizing();
    store.watch(["view", "range"], () => this.#showBusy());
    this.panel.start(() => this.#pickedCpus()[0]?.cpu ?? -1);
  }

  #startSizing() {
    const { store, panel } = this;
    const { cpus } = store.trace;
    const pane = byId("cpus");
    const usual = (cpus.length <= 4 ? 26 : 18) + (this.irqShare ? 5 : 0);
    const resize = store.watch(["cpuShare"], () => {
      const { cpuShare } = store.state;
      pane.style.flexBasis = cpuShare === null ? `${cpus.length * usual}px` : `${cpuShare}%`;
      pane.style.maxHeight = cpuShare === null ? `${USUAL_CPU_SHARE}%` : "";
      const height = clamp(Math.floor(pane.clientHeight / cpus.length), LEAST_CPU_PX, 2 * usual);
      pane.classList.toggle("dense", height < 16);
      panel.list.show(cpus, height);
    });
    new ResizeObserver(resize).observe(pane);
    onDrag(byId("splitter"), () => (move) => {
      const { bottom, height } = byId("tracks").getBoundingClientRect();
      store.set({ cpuShare: clamp((100 * (bottom - move.clientY)) / height, 0, 100) });
    });
  }

  /** @param {Cpu} cpu */
  #name(cpu) {
    const labelled = cpu.number % Math.ceil(CPU_LABEL_PX / this.panel.list.rowHeight) === 0;
    const name = el("div.name.cpu", { "data-cpu": cpu.number, role: "row" });
    if (labelled) name.append(`CPU ${cpu.number}`, el("span.dim", {}, this.#busy(cpu)));
    return name;
  }

  /** In the range, or else in the view. @param {Cpu} cpu */
  #busy({ track }) {
    const { from, to } = this.store.state.range ?? this.store.state.view;
    const totals = track.totals(from, to);
    return formatBusy(totals[BUSY], totals[UNTRACED] + totals[UNKNOWN], to - from);
  }

  #showBusy() {
    for (const label of byId("cpus-names").querySelectorAll("span")) {
      const busy = this.#busy(this.store.trace.cpus[Number(label.parentElement?.dataset.cpu)]);
      if (label.textContent !== busy) label.textContent = busy;
    }
  }

  /** @param {Cpu} cpu @param {Strip} strip */
  #paint({ number, track, irqs }, strip) {
    const waits = this.#pickedCpus().filter(({ cpu }) => cpu === number);
    const split = strip.bottom - Math.round((strip.bottom - strip.top) * this.irqShare);
    paintCpu({ ...strip, bottom: split }, track, this.store.state.selected, waits);
    if (this.irqShare) paintIrqs({ ...strip, top: Math.min(split + 1, strip.bottom - 1) }, irqs);
  }

  /** Where the picked span ran or waited. */
  #pickedCpus() {
    const picked = pickedSpan(this.store);
    if (!picked || !(picked.wait || picked.thread.track.state[picked.index] === RUNNING)) return [];
    const { first, end } = picked.wait ?? { first: picked.index, end: picked.index + 1 };
    const { cpu, start } = picked.thread.track;
    return Array.from(cpu.subarray(first, end), (number, offset) => ({
      cpu: number,
      from: start[first + offset],
      to: start[first + offset + 1],
    }));
  }

  #mark() {
    const { surface, palette, list } = this.panel;
    const canvas = { surface, palette, rowHeight: list.rowHeight, middle: () => undefined };
    for (const piece of this.#pickedCpus())
      if (piece.cpu >= 0) drawOutline(canvas, piece, this.panel.middleOf(piece.cpu));
  }

  /** @param {Spot<Cpu>} spot */
  #spanAt(spot) {
    const standsOut = (/** @type {number} */ state) => state !== IDLE && state !== UNTRACED;
    const { track, irqs } = spot.row;
    const irq = spot.depth > 0.92 - this.irqShare ? spanNear(irqs, spot, standsOut) : -1;
    if (irq >= 0 && irqs.state[irq] !== IDLE) return { track: irqs, index: irq };
    return { track, index: spanNear(track, spot, standsOut) };
  }

  /** @param {Spot<Cpu>} spot */
  #describe(spot) {
    const { track, index } = this.#spanAt(spot);
    if (index < 0) return [];
    return [
      el("p.title", {}, `CPU ${spot.row.number} `, el("span.dim", {}, this.#busy(spot.row))),
      ...describeCpuSpan(this.store.trace, track, index),
    ];
  }

  /** @param {Spot<Cpu>} spot */
  #pick(spot) {
    const { track, index } = this.#spanAt(spot);
    if (index < 0 || track.state[index] !== BUSY || track.who[index] < 0) return;
    const at = clamp(Math.round(spot.time), track.start[index], track.start[index + 1] - 1);
    selectTask(this.store, track.who[index], at);
  }
}
