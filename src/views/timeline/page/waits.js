/* Finds waits for a CPU, and who or what they were spent on. */
import {
  BUSY,
  HARDIRQ,
  IDLE,
  MIXED,
  RUNNING,
  SOFTIRQ,
  THROTTLED,
  UNKNOWN,
  isBlocked,
  isWaiting,
} from "./states.js";
/** @import { Track } from "./track.js" */
/** @import { Interval, Thread, Trace, Wait } from "./types.js" */

/** The wait that a waiting span is part of. @param {Thread} thread @param {number} index @returns {Wait} */
export function waitAround(thread, index) {
  const { state, start, count } = thread.track;
  let first = index;
  let end = index + 1;
  while (first > 0 && isWaiting(state[first - 1])) first--;
  while (end < count && isWaiting(state[end])) end++;
  return { thread, first, end, from: start[first], to: start[end] };
}

/**
 * The wakeup that ends a block or begins a wait. `kind` is 0 if there was none, or none that is
 * known to be inside the window, whose edges cut blocks and waits short.
 * @param {Trace} trace @param {Thread} thread @param {number} index
 */
export function wakeupOf(trace, thread, index) {
  const { state, start, waker, who } = thread.track;
  const wait = isWaiting(state[index]) ? waitAround(thread, index) : null;
  const time = wait ? wait.from : start[index + 1];
  const span = wait ? wait.end - 1 : index;
  return { time, kind: time > trace.from && time < trace.to ? waker[span] : 0, who: who[span] };
}

/**
 * Visits the waits that overlap a range, as the spans from `first` to before `end`.
 * @param {Track} track @param {Interval} range @param {(first: number, end: number) => void} visit
 */
function eachWait(track, { from, to }, visit) {
  const { state, start, count } = track;
  let first = track.find(from);
  while (first > 0 && first < count && isWaiting(state[first]) && isWaiting(state[first - 1]))
    first--;
  for (let end = first; first < count && start[first] < to; first = ++end) {
    while (end < count && isWaiting(state[end])) end++;
    if (end > first) visit(first, end);
  }
}

/** The most that one wait takes of a range. @param {Track} track @param {Interval} range */
export function longestWaitIn(track, range) {
  let longest = 0;
  eachWait(track, range, (first, end) => {
    const inside = Math.min(track.start[end], range.to) - Math.max(track.start[first], range.from);
    longest = Math.max(longest, inside);
  });
  return longest;
}

/** Of those that overlap a range, the longest first. @param {Thread[]} threads @param {Interval} range @param {number} most */
export function longestWaits(threads, range, most) {
  /** @type {Wait[]} */
  const waits = [];
  const trim = () => waits.sort((a, b) => b.to - b.from - (a.to - a.from)).splice(most);
  let least = 0;
  for (const thread of threads) {
    const { start } = thread.track;
    eachWait(thread.track, range, (first, end) => {
      if (start[end] - start[first] <= least) return;
      if (waits.push({ thread, first, end, from: start[first], to: start[end] }) <= 2 * most) return;
      trim();
      least = waits[most - 1].to - waits[most - 1].from;
    });
  }
  trim();
  return waits;
}

/**
 * The sorted lengths of the waits that end in a range, cut to it as `latency --from` cuts them.
 * @param {Thread[]} threads @param {Interval} range
 */
export function waitLengths(threads, { from, to }) {
  const lengths = [];
  for (const thread of threads) {
    const { track } = thread;
    const { state, start, count, waker } = track;
    for (let index = track.find(from) + 1; index < count && start[index] < to; index++) {
      const before = index - 1;
      if (isWaiting(state[index]) || state[index] === UNKNOWN) continue;
      if (isWaiting(state[before]))
        lengths.push(start[index] - Math.max(from, waitAround(thread, before).from));
      // A wait that is too short for the clock has no span.
      else if (state[index] === RUNNING && isBlocked(state[before]) && waker[before])
        lengths.push(0);
    }
  }
  return Float64Array.from(lengths).sort();
}

/**
 * A part of a wait: behind a task or an interrupt handler, which `who` names, or while the CPU was
 * in some other state, or under a quota.
 * @typedef {{cpu: number, state: number | "quota", who: number, time: number, at: number}} Holder
 */

/**
 * Visits the parts of a track's spans that lie in a range.
 * @param {Track} track @param {number} from @param {number} to
 * @param {(index: number, from: number, to: number) => void} visit
 */
function eachPart(track, from, to, visit) {
  const { start, count } = track;
  for (let index = track.find(from); index < count && start[index] < to; index++)
    visit(index, Math.max(from, start[index]), Math.min(to, start[index + 1]));
}

/**
 * Divides a CPU's time among its interrupt handlers and, for what they leave, its holders.
 * @param {Trace["cpus"][number]} cpu @param {Interval} range @param {(part: Holder) => void} add
 */
function divideCpu({ number: cpu, track, irqs }, range, add) {
  eachPart(irqs, range.from, range.to, (index, from, to) => {
    const totals = irqs.totals(from, to);
    for (const state of [HARDIRQ, SOFTIRQ])
      if (totals[state]) add({ cpu, state, who: irqs.who[index], time: totals[state], at: from });
    const share = totals[IDLE] / (to - from);
    if (!share) return;
    eachPart(track, from, to, (held, at, until) => {
      const state = track.state[held];
      const who = state === BUSY ? track.who[held] : -1;
      add({ cpu, state, who, time: (until - at) * share, at });
    });
  });
}

/** What the CPUs that a thread was queued on did during its wait, the most first. @param {Trace} trace @param {Wait} wait */
export function holdersDuring(trace, { thread, first, end }) {
  /** @type {Map<string, Holder>} */
  const holders = new Map();
  const add = (/** @type {Holder} */ part) => {
    const key = `${part.cpu} ${part.state} ${part.who}`;
    const known = holders.get(key);
    if (known) known.time += part.time;
    else holders.set(key, part);
  };
  for (let piece = first; piece < end; piece++) {
    const [from, to] = thread.track.start.subarray(piece, piece + 2);
    const cpu = trace.cpus[thread.track.cpu[piece]];
    const throttled = thread.track.state[piece] === THROTTLED;
    if (cpu && !throttled) divideCpu(cpu, { from, to }, add);
    else add({ cpu: -1, state: throttled ? "quota" : UNKNOWN, who: -1, time: to - from, at: from });
  }
  return [...holders.values()].sort((a, b) => b.time - a.time);
}

/** @type {WeakMap<Thread, {time: number, from: number, to: number}[]>} */
const movesByThread = new WeakMap();

/** Each time that a thread starts to run on another CPU than it last did. @param {Thread} thread */
export function movesOf(thread) {
  let moves = movesByThread.get(thread);
  if (moves) return moves;
  movesByThread.set(thread, (moves = []));
  const { state, start, cpu, count } = thread.track;
  for (let index = 0, last = -1; index < count; index++) {
    if (state[index] === MIXED) last = -1;
    if (state[index] !== RUNNING) continue;
    if (last >= 0 && cpu[index] !== last)
      moves.push({ time: start[index], from: last, to: cpu[index] });
    last = cpu[index];
  }
  return moves;
}

/** The index of the first move at or after `time`. @param {{time: number}[]} moves @param {number} time */
export function firstMove(moves, time) {
  let low = 0;
  for (let high = moves.length; low < high;) {
    const middle = (low + high) >>> 1;
    if (moves[middle].time < time) low = middle + 1;
    else high = middle;
  }
  return low;
}
