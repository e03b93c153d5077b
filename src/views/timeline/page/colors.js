/* Gives tasks their colours on the CPUs, so that those that follow each other most often differ. */
import { BUSY } from "./states.js";
/** @import { Trace } from "./types.js" */

export const TASK_COLORS = 8;
/** A long trace is sampled. */
const MOST_HANDOVERS = 20000;

/** For each task, the tasks that ran just before or after it, once for each time. @param {Trace["cpus"]} cpus */
function neighboursOn(cpus) {
  /** @type {Map<number, number[]>} */
  const neighbours = new Map();
  const note = (/** @type {number} */ task, /** @type {number} */ other) =>
    neighbours.get(task)?.push(other) ?? neighbours.set(task, [other]);
  const stride = Math.ceil(cpus.reduce((sum, { track }) => sum + track.count, 0) / MOST_HANDOVERS);
  for (const { track } of cpus) {
    const { state, who, count } = track;
    for (let index = 0; index + 1 < count; index += stride | 1) {
      const next = index + (state[index + 1] === BUSY ? 1 : 2);
      if (state[index] !== BUSY || state[next] !== BUSY || who[index] === who[next]) continue;
      note(who[index], who[next]);
      note(who[next], who[index]);
    }
  }
  return neighbours;
}

/** A colour for each index in `tasks`. @param {Trace["cpus"]} cpus @param {number} tasks */
export function colorTasks(cpus, tasks) {
  const colors = new Uint8Array(tasks).map((_, task) => task % TASK_COLORS);
  for (const [task, others] of neighboursOn(cpus)) {
    const clashes = Array(TASK_COLORS).fill(0);
    for (const other of others) if (other >= 0) clashes[colors[other]]++;
    if (clashes[colors[task]]) colors[task] = clashes.indexOf(Math.min(...clashes));
  }
  return colors;
}
