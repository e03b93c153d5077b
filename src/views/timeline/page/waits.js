/* Finds waits for a CPU, and who or what they were spent on. */
import { BUSY, MIXED, RUNNING, THROTTLED, UNKNOWN, isWaiting } from "./states.js";
/** @import { Thread, Trace, Wait } from "./types.js" */

/** The wait that a waiting span is part of. @param {Thread} thread @param {number} index @returns {Wait} */
export function waitAround(thread, index) {
  const { state, start, count } = thread.track;
  let first = index;
  let end = index + 1;
  while (first > 0 && isWaiting(state[first - 1])) first--;
  while (end < count && isWaiting(state[end])) end++;
  return { thread, first, end, from: start[first], to: start[end] };
}

/** The longest first. @param {Thread[]} threads @param {number} most */
export function longestWaits(threads, most) {
  /** @type {Wait[]} */
  const waits = [];
  const trim = () => waits.sort((a, b) => b.to - b.from - (a.to - a.from)).splice(most);
  let least = 0;
  for (const thread of threads) {
    const { state, start, count } = thread.track;
    for (let index = 0, first = 0; index <= count; index++) {
      if (index < count && isWaiting(state[index])) continue;
      if (start[index] - start[first] > least && waits.push(waitAround(thread, first)) > 2 * most) {
        trim();
        least = waits[most - 1].to - waits[most - 1].from;
      }
      first = index + 1;
    }
  }
  trim();
  return waits;
}

/**
 * A part of a wait: behind a task, or while the CPU was in some other state, or under a quota.
 * @typedef {{cpu: number, state: number | "quota", who: number, time: number, at: number}} Holder
 */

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
    const cpu = thread.track.cpu[piece];
    const track = trace.cpus[cpu]?.track;
    const throttled = thread.track.state[piece] === THROTTLED;
    if (throttled || !track) {
      add({ cpu: -1, state: throttled ? "quota" : UNKNOWN, who: -1, time: to - from, at: from });
      continue;
    }
    for (let index = track.find(from); index < track.count && track.start[index] < to; index++) {
      const state = track.state[index];
      const who = state === BUSY ? track.who[index] : -1;
      const at = Math.max(from, track.start[index]);
      add({ cpu, state, who, time: track.overlap(index, from, to), at });
    }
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
