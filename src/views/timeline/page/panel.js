/* A scrolling stack of tracks: names as elements, and beside them one canvas for those in sight. */
import { LongList, byId } from "./dom.js";
import { dragRange, dragView, onDrag, onWheel, showTooltip, timeUnder } from "./pointer.js";
import { Surface, readPalette } from "./surface.js";
/** @import { Child } from "./dom.js" */
/** @import { Track } from "./track.js" */
/** @import { Strip } from "./paint.js" */
/** @import { Store } from "./store.js" */
/** @import { Label } from "./surface.js" */

/**
 * What the pointer is on. `depth` is from 0 at the top of the row to 1 at its bottom, and `reach`
 * is the time that a pixel covers.
 * @template Row
 * @typedef {{row: Row, time: number, depth: number, reach: number}} Spot
 */

/**
 * @template Row
 * @typedef {object} PanelParts
 * @property {(row: Row, old?: HTMLElement) => HTMLElement} name
 * @property {(row: Row) => "lit" | "band" | null} backdrop
 * @property {(row: Row, strip: Strip) => void} paint
 * @property {(rows: Row[]) => void} mark draws over the rows in sight
 * @property {(spot: Spot<Row>) => Child[]} describe
 * @property {(spot: Spot<Row>) => void} pick
 */

/**
 * The span that the pointer means, or -1. If the one under it does not stand out, or is thinner than
 * a pixel, this is the longest that stands out within two pixels, so that a sliver can be hit.
 * @param {Track} track @param {{time: number, reach: number}} spot @param {(state: number) => boolean} standsOut
 */
export function spanNear(track, { time, reach }, standsOut) {
  const under = track.at(time);
  const notable = (/** @type {number} */ index) => index >= 0 && standsOut(track.state[index]);
  if (notable(under) && track.length(under) >= reach) return under;
  let best = under;
  for (
    let index = track.find(time - 2 * reach);
    index < track.count && track.start[index] < time + 2 * reach;
    index++
  )
    if (notable(index) && (!notable(best) || track.length(index) > track.length(best))) best = index;
  return best;
}

/** @template Row */
export class Panel {
  palette = readPalette();

  /** @param {Store} store @param {"threads" | "cpus"} id @param {PanelParts<Row>} parts */
  constructor(store, id, parts) {
    this.store = store;
    this.parts = parts;
    /** @type {"threadRow" | "cpuRow"} */
    this.rowKey = id === "threads" ? "threadRow" : "cpuRow";
    this.list = new LongList(byId(`${id}-names`), parts.name);
    this.surface = new Surface(byId(`${id}-plot`), () => this.#draw());
    store.watch(["look"], () => (this.palette = readPalette()));
    this.#listen();
  }

  /**
   * Starts drawing. Call it after the watchers that set the rows, so that it runs after them.
   * @param {() => number} revealed the row to scroll into sight when the store asks, or -1
   */
  start(revealed) {
    const { store, list, rowKey } = this;
    const topRow = () => Math.round(list.scrollTop / list.rowHeight);
    const noteScroll = () => store.set({ [rowKey]: topRow() });
    let reveal = 0;
    store.watch([rowKey, "reveal"], () => {
      if (topRow() !== store.state[rowKey]) list.scrollTo(store.state[rowKey] * list.rowHeight);
      if (reveal !== store.state.reveal) list.reveal(revealed());
      reveal = store.state.reveal;
      if (topRow() !== store.state[rowKey]) noteScroll();
    });
    const redraw = store.watch(
      ["view", "range", "selected", "at", "level", "filter", "sort", "reverse", "folded", "look"],
      () => this.#draw(),
    );
    list.scroller.addEventListener("scroll", noteScroll);
    list.scroller.addEventListener("scroll", redraw);
    new ResizeObserver(redraw).observe(list.body);
  }

  /** The height of a row's middle on the canvas, in CSS pixels. @param {number} index */
  middleOf(index) {
    return (index + 0.5) * this.list.rowHeight - this.list.scrollTop;
  }

  #draw() {
    const { surface, palette, list, parts } = this;
    const [first, end] = list.visible();
    /** @type {Label[]} */
    const labels = [];
    surface.begin(this.store.state.view, palette);
    for (let index = first; index < end; index++) {
      const top = Math.round((this.middleOf(index) - list.rowHeight / 2) * surface.ratio);
      const bottom = top + Math.round(list.rowHeight * surface.ratio);
      const margin = Math.round(Math.min(2, list.rowHeight / 9) * surface.ratio);
      const backdrop = parts.backdrop(list.rows[index]);
      const strip = { trace: this.store.trace, surface, palette, labels };
      if (backdrop) surface.bar(0, surface.width, top, bottom, palette[backdrop]);
      parts.paint(list.rows[index], { ...strip, top: top + margin, bottom: bottom - Math.max(margin, 1) });
    }
    surface.flush();
    for (const label of labels) surface.label(label);
    parts.mark(list.rows.slice(first, end));
  }

  /** @param {MouseEvent} event @returns {?Spot<Row>} */
  #spotOf(event) {
    const { canvas } = this.surface;
    const { view } = this.store.state;
    const y = event.clientY - canvas.getBoundingClientRect().top + this.list.scrollTop;
    const place = y / this.list.rowHeight;
    const row = this.list.rows[Math.floor(place)];
    const reach = (view.to - view.from) / canvas.clientWidth;
    return row ? { row, time: timeUnder(canvas, view, event), depth: place % 1, reach } : null;
  }

  #listen() {
    const { store, parts } = this;
    const { canvas } = this.surface;
    const { scroller } = this.list;
    onWheel(store, canvas, scroller);
    onDrag(
      canvas,
      (down) =>
        down.shiftKey ? dragRange(store, canvas, down) : dragView(store, canvas, scroller, down),
      (click) => {
        const spot = this.#spotOf(click);
        store.set({ selected: -1, at: null });
        if (spot) parts.pick(spot);
      },
    );
    canvas.addEventListener("pointermove", (event) => {
      const spot = event.buttons ? null : this.#spotOf(event);
      showTooltip(event, spot ? parts.describe(spot) : []);
    });
    canvas.addEventListener("pointerleave", (event) => showTooltip(event, []));
  }
}
