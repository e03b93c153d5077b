/* Which threads are listed, and in what order. */
import { RUNNING, blockedOf, waitingOf, wallOf } from "./states.js";
/** @import { Thread } from "./types.js" */

/** @typedef {{label: string, rising?: boolean, key: (thread: Thread, totals: Float64Array) => number | string}} Order */

/** @type {Record<string, Order>} */
export const ORDERS = {
  busy: { label: "busiest", key: (_, totals) => totals[RUNNING] + waitingOf(totals) },
  running: { label: "running", key: (_, totals) => totals[RUNNING] },
  wait: { label: "CPU wait", key: (_, totals) => waitingOf(totals) },
  longest: { label: "longest wait", key: (thread) => thread.stat.max_delay_ns ?? -1 },
  blocked: { label: "blocked", key: (_, totals) => blockedOf(totals) },
  wall: { label: "wall time", key: (_, totals) => wallOf(totals) },
  migrations: { label: "migrations", key: (thread) => thread.stat.migrations ?? -1 },
  start: { label: "start", rising: true, key: (thread) => thread.track.start[0] },
  name: { label: "name", rising: true, key: (thread) => thread.task.name.toLowerCase() },
  tid: { label: "tid", rising: true, key: (thread) => thread.task.tid },
};

/**
 * Threads that match any of the words between commas: a part of a name, or a whole id.
 * @param {Thread[]} threads @param {string} filter
 */
export function filterThreads(threads, filter) {
  const words = filter
    .toLowerCase()
    .split(",")
    .map((word) => word.trim())
    .filter(Boolean);
  if (!words.length) return threads;
  return threads.filter(({ task }) => {
    const names = `${task.name}\n${task.process}`.toLowerCase();
    return words.some(
      (word) =>
        names.includes(word) || word === `${task.tid}` || (task.pid > 0 && word === `${task.pid}`),
    );
  });
}

/**
 * @template {{thread: Thread, totals: Float64Array}} Row
 * @param {Row[]} rows @param {{sort: string, reverse: boolean}} how
 */
export function sortRows(rows, { sort, reverse }) {
  const { key, rising } = ORDERS[sort];
  const sign = Boolean(rising) === reverse ? -1 : 1;
  return rows
    .map((row) => ({ row, value: key(row.thread, row.totals) }))
    .sort((a, b) => sign * (Number(a.value > b.value) - Number(a.value < b.value)))
    .map(({ row }) => row);
}

/**
 * A thread's track, or the heading of a process that has several.
 * @typedef {{thread: Thread, members?: undefined, nested: boolean} | {thread?: undefined, members: Thread[]}} TrackRow
 */

/**
 * Processes come in the order of their first threads.
 * @param {Thread[]} threads @param {{sort: string, reverse: boolean, folded: Set<string>}} how
 * @returns {TrackRow[]}
 */
export function trackRows(threads, how) {
  /** @type {Map<string, Thread[]>} */
  const processes = new Map();
  const rows = threads.map((thread) => ({ thread, totals: thread.totals }));
  for (const { thread } of sortRows(rows, how)) {
    const members = processes.get(thread.task.group);
    if (members) members.push(thread);
    else processes.set(thread.task.group, [thread]);
  }
  return [...processes].flatMap(([group, members]) => {
    const nested = members.length > 1;
    const tracks =
      how.folded.has(group) && nested ? [] : members.map((thread) => ({ thread, nested }));
    return nested ? [{ members }, ...tracks] : tracks;
  });
}
