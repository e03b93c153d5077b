/*
 * Draws tracks at any scale. Where a column of pixels holds several spans, it is split by each
 * state's share of its time, and what is brief but matters keeps a least height.
 */
import { formatTime } from "./format.js";
import {
  BUSY,
  HARDIRQ,
  IDLE,
  MIXED,
  RUNNING,
  isAsleep,
  SOFTIRQ,
  STACKING,
  STATE_COUNT,
  THREAD_STATES,
  UNKNOWN,
  UNTRACED,
  isBlocked,
} from "./states.js";
/** @import { Track } from "./track.js" */
/** @import { Label, Palette, Surface } from "./surface.js" */
/** @import { Interval, Thread, Trace } from "./types.js" */

/** This much of any state shows, however far the view is zoomed out. */
export const STALL_NS = 1e6;
const LABEL_PX = 28;
/** A column of a CPU with more spans than this has no one thread's colour. */
const CROWD = 16;
/** With more spans than this to a pixel, a column is two pixels wide, which is drawn faster. */
const DENSE = 6;
const SEVERAL = -2;
const columnTotals = new Float64Array(STATE_COUNT);

/**
 * Where a track is drawn, in the device's pixels, and with what.
 * @typedef {{trace: Trace, surface: Surface, palette: Palette, labels: Label[], top: number, bottom: number}} Strip
 */

/**
 * Visits the columns of pixels that a track touches. A run of columns inside one span is one visit.
 * `totals` is for one column, which lasts `step`, and `first` and `last` are the spans in it.
 * @param {Track} track @param {Surface} surface
 * @param {(left: number, right: number, totals: Float64Array, first: number, last: number, step: number) => void} visit
 */
export function eachColumn(track, { view, width: pixels }, visit) {
  const { start, count } = track;
  const totals = columnTotals;
  let index = track.find(view.from);
  const size = track.find(view.to, index) - index > DENSE * pixels ? 2 : 1;
  const width = Math.ceil(pixels / size);
  const step = ((view.to - view.from) * size) / pixels;
  let x = Math.max(0, Math.floor((start[index] - view.from) / step));
  while (x < width && index < count) {
    const from = view.from + x * step;
    const to = view.from + (x + 1) * step;
    for (let state = 0; state < STATE_COUNT; state++) totals[state] = 0;
    // Spans of two columns or more end at the nearest edge of one.
    const wide = track.length(index) >= 2 * step;
    const clean = wide && (index + 1 === count || track.length(index + 1) >= 2 * step);
    const end = Math.floor((start[index + 1] - view.from) / step + (clean ? 0.5 : 0));
    if (wide && end > x) {
      track.addPart(totals, index, step);
      visit(x * size, Math.min(end * size, pixels), totals, index, index, step);
      x = end;
    } else if (!clean) {
      const next = track.addRange(totals, from, to, index);
      visit(x * size, Math.min(++x * size, pixels), totals, index, Math.min(next, count - 1), step);
      index = next;
      continue;
    }
    if (clean || start[index + 1] <= view.from + x * step) index++;
  }
}

/** @param {Strip} strip @param {number} left @param {number} right @param {string} color @param {() => string[]} texts */
function addLabel({ surface, labels, top, bottom }, left, right, color, texts) {
  if (right - left >= LABEL_PX * surface.ratio && bottom - top >= 9 * surface.ratio)
    labels.push({ left, right, y: (top + bottom) / 2, color, texts: texts() });
}

/** A few words for a span of a thread. @param {Trace} trace @param {Track} track @param {number} index */
export function spanName(trace, track, index) {
  const state = track.state[index];
  const reason = isBlocked(state) && trace.facts.reasons[track.reason[index]];
  const onCpu = state === RUNNING && track.cpu[index] >= 0 && `CPU ${track.cpu[index]}`;
  const object = isBlocked(state) && trace.texts.sites[track.site[index]]?.object;
  return onCpu || object || reason || THREAD_STATES[state].name;
}

/** Longer and shorter labels for it. @param {Trace} trace @param {Track} track @param {number} index */
function spanLabels(trace, track, index) {
  const [state, name] = [track.state[index], spanName(trace, track, index)];
  const reason = isBlocked(state) && trace.facts.reasons[track.reason[index]];
  if (state === UNKNOWN || (isAsleep(state) && name === THREAD_STATES[state].name)) return [];
  return [`${name} · ${formatTime(track.length(index))}`, name, ...(reason ? [reason] : [])];
}

/** The least height of a bar. One that stands alone must be taller to be noticed. @param {Strip} strip @param {Track} track @param {number} first */
function leastHeight({ surface, top, bottom }, track, first) {
  const alone = track.length(first) * surface.width > 4 * (surface.view.to - surface.view.from);
  return alone ? Math.round((bottom - top) * 0.4) : Math.round(2 * surface.ratio);
}

/** @param {Strip} strip @param {Thread} thread */
export function paintThread(strip, { track, totals: whole }) {
  const { trace, surface, palette, top, bottom } = strip;
  const stacking = STACKING.filter((state) => whole[state] > 0);
  // Of the states in a column, from the bottom up.
  const [states, heights] = [new Uint8Array(STATE_COUNT), new Int32Array(STATE_COUNT)];
  eachColumn(track, surface, (left, right, totals, first, last, step) => {
    const only = track.state[first];
    if (first === last && only !== MIXED) {
      surface.bar(left, right, top, bottom, palette.thread[only]);
      addLabel(strip, left, right, palette.thread[only].text, () => spanLabels(trace, track, first));
      return;
    }
    const least = leastHeight(strip, track, first);
    const scale = (bottom - top) / step;
    let spare = bottom - top;
    let count = 0;
    let most = 0;
    for (let order = 0; order < stacking.length; order++) {
      const state = stacking[order];
      const time = totals[state];
      if (time === 0) continue;
      const matters = state === RUNNING || (time >= STALL_NS && !isAsleep(state));
      states[count] = state;
      spare -= heights[count] = Math.max((time * scale + 0.5) | 0, matters ? least : 0);
      if (time > totals[states[most]]) most = count;
      count++;
    }
    heights[most] = Math.max(heights[most] + spare, 1);
    for (let place = 0, y = bottom; place < count; y -= heights[place++])
      surface.bar(left, right, Math.max(top, y - heights[place]), y, palette.thread[states[place]]);
  });
}

/** The task of the longest busy span among a few, or SEVERAL. @param {Track} track @param {number} first @param {number} last */
function mainHolder(track, first, last) {
  let best = -1;
  for (let index = first; index <= last && last - first < CROWD; index++)
    if (track.state[index] === BUSY && (best < 0 || track.length(index) > track.length(best)))
      best = index;
  return best < 0 ? SEVERAL : track.who[best];
}

/** Whether one task hands the CPU to another in some spans. @param {Track} track @param {number} first @param {number} last */
function changesHands({ state, who }, first, last) {
  for (let index = first, holder = SEVERAL; index <= last; index++) {
    if (state[index] !== BUSY) continue;
    if (holder !== SEVERAL && who[index] !== holder) return true;
    if (index - first > 4 * CROWD) break;
    holder = who[index];
  }
  return false;
}

/** @param {Strip} strip @param {number} who @param {number} selected */
function holderPaint({ trace, palette }, who, selected) {
  if (selected >= 0) return who === selected ? palette.thread[RUNNING] : palette.faded;
  if (who === SEVERAL) return palette.cpu[BUSY];
  return trace.threadOf.has(who) ? palette.tasks[trace.colors[who]] : palette.bystander;
}

/**
 * A selected task is highlighted. The others fade, except those that ran here during its `waits`.
 * @param {Strip} strip @param {Track} track @param {number} selected @param {Interval[]} waits
 */
export function paintCpu(strip, track, selected, waits) {
  const { trace, surface, palette, top, bottom } = strip;
  const notch = Math.max(1, Math.round((bottom - top) / 8));
  let drawn = -1;
  eachColumn(track, surface, (left, right, totals, first, last, step) => {
    let rest = totals[UNTRACED] > totals[IDLE] ? UNTRACED : IDLE;
    if (totals[UNKNOWN] > totals[rest]) rest = UNKNOWN;
    const share = Math.round((totals[BUSY] / step) * (bottom - top));
    const least = totals[BUSY] ? leastHeight(strip, track, first) : 0;
    const y = Math.max(top, bottom - Math.max(share, least));
    const who = mainHolder(track, first, last);
    const inWait =
      waits.length > 0 &&
      waits.some(({ from, to }) => track.start[first] < to && track.start[last + 1] > from);
    const paint = holderPaint(
      strip,
      first === last || who !== selected ? who : SEVERAL,
      inWait && who !== selected ? -1 : selected,
    );
    surface.bar(left, right, top, y, palette.cpu[rest]);
    surface.bar(left, right, y, bottom, paint);
    // Neighbours can have one colour, so every change of hands gets a divider or a notch.
    if (first === last && who !== SEVERAL && right - left > 5 * surface.ratio)
      surface.bar(left, left + 1, top, bottom, palette.panel);
    else if (changesHands(track, drawn < 0 ? first : drawn, last))
      surface.bar(left, left + 1, y, Math.min(y + notch, bottom), palette.switches);
    drawn = last;
    if (first !== last || who < 0) return;
    const { name, tid } = trace.tasks[who];
    addLabel(strip, left, right, paint.text, () => [
      `${name} ${tid}`,
      name,
      `${name.slice(0, 4)}…`,
    ]);
  });
  if (selected >= 0) lightUp(strip, track, selected);
}

/** Draws a task's share of the columns that it does not fill. @param {Strip} strip @param {Track} track @param {number} task */
function lightUp({ surface, palette, top, bottom }, track, task) {
  const { view, width } = surface;
  const { start, who, state } = track;
  const scale = width / (view.to - view.from);
  const shares = new Float32Array(width + 1);
  const end = Math.min(track.find(view.to) + 1, track.count);
  for (let index = track.find(view.from); index < end; index++) {
    if (who[index] !== task || state[index] !== BUSY) continue;
    const left = Math.max(0, (start[index] - view.from) * scale);
    const right = Math.min(width, (start[index + 1] - view.from) * scale);
    for (let x = Math.floor(left); x < right && right - left < 4; x++)
      shares[x] += Math.min(right, x + 1) - Math.max(left, x);
  }
  for (let x = 0; x < width; x++) {
    const least = x && shares[x - 1] ? 0.15 : 0.5;
    const height = Math.round(Math.min(1, Math.max(shares[x], least)) * (bottom - top));
    if (shares[x]) surface.bar(x, x + 1, bottom - height, bottom, palette.thread[RUNNING]);
  }
}

/** @param {Strip} strip @param {Track} track */
export function paintIrqs({ surface, palette, top, bottom }, track) {
  eachColumn(track, surface, (left, right, totals) => {
    const handlers = totals[HARDIRQ] + totals[SOFTIRQ];
    const share = Math.max(0.5, handlers / (handlers + totals[IDLE]));
    const paint = palette.cpu[totals[HARDIRQ] >= totals[SOFTIRQ] ? HARDIRQ : SOFTIRQ];
    if (handlers) surface.bar(left, right, top, top + Math.round(share * (bottom - top)), paint);
  });
}

/** One level of the application's spans. @param {Strip} strip @param {Track} track */
export function paintAppSpans(strip, track) {
  const { trace, surface, palette, top, bottom } = strip;
  eachColumn(track, surface, (left, right, totals, first, last, step) => {
    if (!totals[BUSY]) return;
    const height = Math.round(Math.max(0.4, totals[BUSY] / step) * (bottom - top));
    surface.bar(left, right, bottom - height, bottom, palette.span);
    // Where spans start or end in a column, a notch says so. A sliver is all notch.
    const notch = totals[BUSY] < step / 4 ? height : 2;
    if (first !== last)
      return surface.bar(left, left + 1, bottom - height, bottom - height + notch, palette.dim);
    if (track.start[first] >= surface.view.from) surface.bar(left, left + 1, top, bottom, palette.dim);
    const name = trace.texts.spans[track.who[first]];
    const length = `${track.reason[first] ? "≥ " : ""}${formatTime(track.length(first))}`;
    addLabel(strip, left, right, palette.span.text, () => [`${name} · ${length}`, name]);
  });
}
