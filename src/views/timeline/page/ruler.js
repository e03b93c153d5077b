/* The time axis, the measured range on it, and above them the whole trace in small. */
import { rememberView } from "./address.js";
import { byId, clamp, el, fill } from "./dom.js";
import { formatMoment, formatTime } from "./format.js";
import { eachColumn } from "./paint.js";
import { dragRange, onDrag, onWheel, timeUnder } from "./pointer.js";
import { RUNNING, WAKEUP, waitingOf } from "./states.js";
import { Surface, readPalette } from "./surface.js";
/** @import { Store } from "./store.js" */
/** @import { Interval } from "./types.js" */

const TICK_SPACING = 110;

/** Lays an element over the part of `whole` that `part` is. @param {HTMLElement} element @param {Interval} part @param {Interval} whole */
function cover(element, part, whole) {
  const [left, right] = [part.from, part.to].map((time) =>
    clamp((100 * (time - whole.from)) / (whole.to - whole.from), -1, 101),
  );
  element.style.left = `${left}%`;
  element.style.width = `${right - left}%`;
}

/** @param {Store} store @param {number} width of the axis */
function drawTicks(store, width) {
  const { from, to } = store.state.view;
  const axis = byId("axis");
  const least = Math.max(1, ((to - from) * TICK_SPACING) / Math.max(1, width));
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find((times) => times * power >= least) ?? 10);
  const ticks = [];
  for (let time = Math.ceil(from / step) * step; time < to - least / 3; time += step) {
    const style = `left: ${(100 * (time - from)) / (to - from)}%`;
    ticks.push(el("span", { style }, formatMoment(time, step, to)));
  }
  fill(axis, ...ticks);
  fill(byId("axis-length"), `${formatTime(to - from)} in view`);
}

/** @param {Store} store */
export function startAxis(store) {
  const axis = byId("axis");
  let width = 0;
  const redraw = store.watch(["view"], () => drawTicks(store, width));
  new ResizeObserver(([{ contentRect }]) => {
    width = contentRect.width;
    redraw();
  }).observe(axis);
  store.watch(["view", "range", "draft"], () => {
    const { view } = store.state;
    const range = store.state.draft ?? store.state.range;
    byId("range").hidden = !range;
    if (!range) return;
    cover(byId("range"), range, view);
    fill(byId("range"), el("b", {}, formatTime(range.to - range.from)));
  });
  onWheel(store, axis);
  onDrag(axis, (down) => dragRange(store, axis, down));
}

/** How many of the listed threads ran, and how many waited for a CPU. @param {Store} store @param {Surface} surface */
function drawLoad(store, surface) {
  const palette = readPalette();
  surface.begin(store.trace, palette);
  const { width, height } = surface;
  const [running, wanting] = [new Float64Array(width), new Float64Array(width)];
  for (const { track } of store.listed)
    eachColumn(track, surface, (left, right, totals, _first, _last, step) => {
      const waiting = waitingOf(totals);
      for (let x = left; x < right && totals[RUNNING] + waiting > 0; x++) {
        running[x] += totals[RUNNING] / step;
        wanting[x] += (totals[RUNNING] + waiting) / step;
      }
    });
  const most = Math.max(...wanting);
  const topOf = (/** @type {number} */ count) => height - Math.ceil((count / most) * (height - 3));
  for (let x = 0; x < width && most; x++) {
    surface.bar(x, x + 1, topOf(wanting[x]), height, palette.thread[WAKEUP]);
    surface.bar(x, x + 1, topOf(running[x]), height, palette.thread[RUNNING]);
  }
  surface.flush();
}

/** @param {Store} store */
export function startOverview(store) {
  const { trace } = store;
  const redraw = store.watch(["filter", "look"], () => drawLoad(store, surface));
  const surface = new Surface(byId("overview-plot"), redraw);
  const { canvas } = surface;
  store.watch(["view"], () => cover(byId("overview-view"), store.state.view, trace));

  /** A drag moves the view if it starts inside that, and otherwise draws a new one. @param {PointerEvent} down */
  const begin = (down) => {
    const { from, to } = store.state.view;
    const first = timeUnder(canvas, trace, down);
    const grip = (4 * (trace.to - trace.from)) / canvas.clientWidth;
    const inside = first > from - grip && first < to + grip && to - from < trace.to - trace.from;
    return (/** @type {PointerEvent} */ move) => {
      const last = timeUnder(canvas, trace, move);
      if (inside) store.show(from + last - first, to - from);
      else store.show(Math.min(first, last), Math.abs(last - first));
    };
  };
  onDrag(canvas, begin, (click) => {
    const { from, to } = store.state.view;
    rememberView(store);
    store.show(timeUnder(canvas, trace, click) - (to - from) / 2, to - from);
  });
  onWheel(store, canvas);
}
