/* Wheel, drag, hover and click on anything that lies on the time axis. */
import { byId, clamp, fill } from "./dom.js";
import { panBy, zoomBy } from "./navigate.js";
/** @import { Child } from "./dom.js" */
/** @import { Store } from "./store.js" */
/** @import { Interval } from "./types.js" */

/** A pointer that moved less than this was clicked. */
const CLICK_PX = 4;

/** @param {HTMLElement} element @param {Interval} view @param {MouseEvent} event */
export function timeUnder(element, { from, to }, event) {
  const { left, width } = element.getBoundingClientRect();
  return from + clamp((event.clientX - left) / width, 0, 1) * (to - from);
}

/** Shows `content` beside the pointer; nothing hides the tooltip. @param {MouseEvent} event @param {Child[]} content */
export function showTooltip({ clientX, clientY }, content) {
  const tooltip = byId("tooltip");
  tooltip.hidden = !content.length;
  if (tooltip.hidden) return;
  fill(tooltip, ...content);
  const { width, height } = tooltip.getBoundingClientRect();
  const x = clientX + 14 + width < innerWidth ? clientX + 14 : clientX - 14 - width;
  const y = clientY + 16 + height < innerHeight ? clientY + 16 : clientY - 12 - height;
  tooltip.style.translate = `${Math.max(0, x)}px ${Math.max(0, y)}px`;
}

/**
 * @param {HTMLElement} element
 * @param {(down: PointerEvent) => (move: PointerEvent) => void} begin gives what follows the drag,
 *   whose last event is a "pointerup"
 * @param {(event: PointerEvent) => void} [click]
 */
export function onDrag(element, begin, click) {
  element.addEventListener("pointerdown", (down) => {
    if (down.button || !down.isPrimary) return;
    const done = new AbortController();
    const follow = begin(down);
    let dragged = false;
    element.setPointerCapture(down.pointerId);
    element.addEventListener(
      "pointermove",
      (move) => {
        dragged ||=
          Math.hypot(move.clientX - down.clientX, move.clientY - down.clientY) >= CLICK_PX;
        if (dragged) follow(move);
      },
      done,
    );
    element.addEventListener("pointerup", (up) => (dragged ? follow(up) : click?.(up)), done);
    element.addEventListener("lostpointercapture", () => done.abort(), done);
  });
}

/** A drag that measures a range. The tracks keep their order until it ends. @param {Store} store @param {HTMLElement} element @param {PointerEvent} down */
export function dragRange(store, element, down) {
  const first = Math.round(timeUnder(element, store.state.view, down));
  element.addEventListener("lostpointercapture", () => store.set({ draft: null }), { once: true });
  return (/** @type {PointerEvent} */ move) => {
    const last = Math.round(timeUnder(element, store.state.view, move));
    const range = { from: Math.min(first, last), to: Math.max(first, last) };
    if (move.type !== "pointerup") store.set({ draft: range });
    else if (first !== last) store.set({ range, at: null });
  };
}

/** A drag that moves the view and scrolls. @param {Store} store @param {HTMLElement} element @param {HTMLElement} scroller @param {PointerEvent} down */
export function dragView(store, element, scroller, down) {
  const { from, to } = store.state.view;
  const { scrollTop } = scroller;
  return (/** @type {PointerEvent} */ move) => {
    store.show(
      from + ((down.clientX - move.clientX) / element.clientWidth) * (to - from),
      to - from,
    );
    scroller.scrollTop = scrollTop + down.clientY - move.clientY;
  };
}

/**
 * The wheel zooms, and pans sideways. With Shift it scrolls `scroller`.
 * @param {Store} store @param {HTMLElement} element @param {HTMLElement} [scroller]
 */
export function onWheel(store, element, scroller) {
  const turn = (/** @type {WheelEvent} */ event) => {
    const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
    const [across, along] = [event.deltaX * unit, event.deltaY * unit];
    // A pinch on a touchpad comes as small turns with Ctrl.
    const factor = Math.exp(clamp(along * (event.ctrlKey ? 0.01 : 0.003), -0.7, 0.7));
    event.preventDefault();
    showTooltip(event, []);
    if (event.shiftKey) scroller?.scrollBy(0, along || across);
    else if (Math.abs(across) > Math.abs(along)) panBy(store, across / element.clientWidth);
    else zoomBy(store, factor, timeUnder(element, store.state.view, event));
  };
  element.addEventListener("wheel", turn, { passive: false });
}
