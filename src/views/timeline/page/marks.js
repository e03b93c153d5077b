/* What is drawn over the tracks: wakeup arrows, migrations, stalls and the picked span. */
import { STALL_NS } from "./paint.js";
import { BY_THREAD, isWaiting } from "./states.js";
import { firstMove, movesOf } from "./waits.js";
/** @import { Palette, Surface } from "./surface.js" */
/** @import { Interval, Thread, Wait } from "./types.js" */

/** Marks are left out where they would be closer than this on average, in CSS pixels. */
const WAKEUP_SPACING = 14;
const MOVE_SPACING = 24;
const MOST_ARROWS = 80;
const MARKED_STALLS = 10;
/** The pointer is on a mark within these many CSS pixels. */
const MARK_HEIGHT = 9;
const MARK_REACH = 5;

/**
 * `middle` gives the height of a task's track in CSS pixels, in sight or not.
 * @typedef {object} Canvas
 * @property {Surface} surface
 * @property {Palette} palette
 * @property {number} rowHeight
 * @property {(task: number) => number | undefined} middle
 */

/** @param {Canvas} canvas @param {string} color @param {number[][]} corners */
function polygon({ surface: { context }, palette }, color, ...corners) {
  context.beginPath();
  for (const [x, y] of corners) context.lineTo(x, y);
  context.closePath();
  context.strokeStyle = palette.panel.css;
  context.lineWidth = 1.5;
  context.stroke();
  context.fillStyle = color;
  context.fill();
}

/** @typedef {{time: number, waker: number, woken: number}} Wakeup */

/** Those by other threads in the view; none if they are too dense. @param {Surface} surface @param {Thread} thread */
function wakeupsOf({ view, width, ratio }, { id, track }) {
  /** @type {Wakeup[]} */
  const wakeups = [];
  const first = track.find(view.from);
  const end = Math.min(track.find(view.to) + 1, track.count);
  if (end - first > width) return wakeups;
  for (let index = first; index < end; index++) {
    const begins = isWaiting(track.state[index]) && !(index && isWaiting(track.state[index - 1]));
    if (begins && track.waker[index] === BY_THREAD && track.start[index] > view.from)
      wakeups.push({ time: track.start[index], waker: track.who[index], woken: id });
  }
  return wakeups.length > width / ratio / WAKEUP_SPACING ? [] : wakeups;
}

/** @param {Canvas} canvas @param {Wakeup} wakeup @param {boolean} strong */
export function drawArrow(canvas, { time, waker, woken }, strong) {
  const { surface, palette, rowHeight, middle } = canvas;
  const [from, to] = [middle(waker), middle(woken)];
  if (from === undefined || to === undefined || from === to) return;
  const { context } = surface;
  const x = Math.round(surface.x(time)) + 0.5;
  const way = Math.sign(to - from);
  const tip = to - way * (rowHeight / 2 - 6);
  context.globalAlpha = strong ? 1 : 0.4;
  context.fillStyle = palette.text.css;
  context.fillRect(x - 0.5, from, 1, tip - 4 * way - from);
  context.beginPath();
  context.arc(x, from, 2, 0, 2 * Math.PI);
  context.fill();
  polygon(canvas, palette.text.css, [x, tip], [x - 3.5, tip - 6 * way], [x + 3.5, tip - 6 * way]);
  context.globalAlpha = 1;
}

/** Between the threads in sight if those are few, and to and from the selected one. @param {Canvas} canvas @param {Thread[]} threads @param {number} selected */
export function drawWakeups(canvas, threads, selected) {
  const inSight = new Set(threads.map(({ id }) => id));
  const all = threads.flatMap((thread) => wakeupsOf(canvas.surface, thread));
  const own = (/** @type {Wakeup} */ { waker, woken }) => waker === selected || woken === selected;
  const others = all.filter((wakeup) => !own(wakeup) && inSight.has(wakeup.waker));
  for (const [wakeups, strong] of /** @type {const} */ ([
    [others, false],
    [all.filter(own), true],
  ]))
    if (wakeups.length <= MOST_ARROWS)
      for (const wakeup of wakeups) drawArrow(canvas, wakeup, strong);
}

/** The times of the moves that get a diamond. @param {Surface} surface @param {Thread} thread */
function markedMoves(surface, thread) {
  const moves = movesOf(thread);
  const [first, end] = [surface.view.from, surface.view.to].map((time) => firstMove(moves, time));
  /** @type {number[]} */
  const times = [];
  if (end - first > surface.width / surface.ratio / MOVE_SPACING) return times;
  for (const { time } of moves.slice(first, end))
    if (surface.x(time) - surface.x(times.at(-1) ?? -Infinity) >= 4) times.push(time);
  return times;
}

/** Those of the longest waits that are too narrow to stand out. @param {Surface} surface @param {Wait[]} stalls */
const markedStalls = (surface, stalls) =>
  stalls
    .slice(0, MARKED_STALLS)
    .filter(({ from, to }) => to - from >= STALL_NS && surface.x(to) - surface.x(from) <= 12);

/**
 * The span whose diamond or triangle is under the pointer, or -1.
 * @param {Surface} surface @param {Thread} thread @param {Wait[]} stalls
 * @param {number} time @param {number} y from the top of the row, in CSS pixels
 */
export function markedSpanAt(surface, thread, stalls, time, y) {
  if (y > MARK_HEIGHT) return -1;
  const marks = [
    ...markedStalls(surface, stalls)
      .filter((wait) => wait.thread === thread)
      .map(({ from, to }) => (from + to) / 2),
    ...markedMoves(surface, thread),
  ];
  const [nearest] = marks.sort((a, b) => Math.abs(a - time) - Math.abs(b - time));
  return Math.abs(surface.x(nearest) - surface.x(time)) <= MARK_REACH ? thread.track.at(nearest) : -1;
}

/** @param {Canvas} canvas @param {Thread} thread */
export function drawMoves(canvas, thread) {
  const y = (canvas.middle(thread.id) ?? 0) - canvas.rowHeight / 2 + 4;
  for (const time of markedMoves(canvas.surface, thread)) {
    const x = canvas.surface.x(time);
    polygon(canvas, canvas.palette.text.css, [x, y - 3], [x + 3, y], [x, y + 3], [x - 3, y]);
  }
}

/** @param {Canvas} canvas @param {Wait[]} stalls */
export function drawStalls(canvas, stalls) {
  const { surface, palette, rowHeight } = canvas;
  for (const { thread, from, to } of markedStalls(surface, stalls)) {
    const middle = canvas.middle(thread.id);
    if (middle === undefined) continue;
    const [x, y] = [surface.x((from + to) / 2), middle - rowHeight / 2];
    polygon(canvas, palette.stall.css, [x - 4.5, y], [x + 4.5, y], [x, y + 7]);
  }
}

/** @param {Canvas} canvas @param {Interval} interval @param {number} middle */
export function drawOutline({ surface, palette, rowHeight }, { from, to }, middle) {
  const left = Math.max(-4, surface.x(from));
  const right = Math.min(surface.width + 4, surface.x(to));
  if (right < left) return;
  surface.context.strokeStyle = palette.text.css;
  surface.context.lineWidth = 1.5;
  surface.context.strokeRect(left - 1, middle - rowHeight / 2 + 1, right - left + 2, rowHeight - 2);
}
