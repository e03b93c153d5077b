/* Spans in words, for the tooltip and the details. */
import { el, swatch } from "./dom.js";
import { formatMoment, formatShare, formatTime } from "./format.js";
import {
  BUSY,
  BY_HARDIRQ,
  BY_SOFTIRQ,
  BY_THREAD,
  BY_TIMER,
  CPU_STATES,
  HARDIRQ,
  MIXED,
  RUNNING,
  SOFTIRQ,
  STACKING,
  THREAD_STATES,
  isBlocked,
  isWaiting,
  wallOf,
} from "./states.js";
import { firstMove, movesOf } from "./waits.js";
/** @import { Lane } from "./lane.js" */
/** @import { Task, Thread, Trace } from "./types.js" */

/** @param {Task} task */
export const taskName = ({ name, tid }) =>
  el("span.task", {}, name || "(unnamed)", " ", el("span.dim", {}, `${tid}`));

/** @param {Trace} trace @param {number} number @param {boolean} soft */
function irqName({ facts }, number, soft) {
  if (number < 0) return soft ? "a softirq" : "an interrupt";
  if (soft) return `softirq ${facts.softirqs[number] ?? number}`;
  return `interrupt ${number}${facts.irqs[number] ? ` (${facts.irqs[number]})` : ""}`;
}

/** Who ended a block or began a wait, or null. @param {Trace} trace @param {Lane} lane @param {number} index */
export function wakerName(trace, lane, index) {
  const [kind, who] = [lane.waker[index], lane.who[index]];
  if (kind === BY_THREAD)
    return who < 0 ? "a thread that was not traced" : taskName(trace.facts.tasks[who]);
  if (kind === BY_TIMER) return "a timer";
  return kind === BY_HARDIRQ || kind === BY_SOFTIRQ
    ? irqName(trace, who, kind === BY_SOFTIRQ)
    : null;
}

/** The time in each state that has any. @param {Float64Array} totals @param {typeof THREAD_STATES} states */
export function totalsTable(totals, states, estimated = false) {
  const whole = wallOf(totals);
  const rows = STACKING.filter((state) => totals[state] > 0).map((state) =>
    el(
      "tr",
      { "data-state": states[state].key, "data-ns": Math.round(totals[state]) },
      el("td", {}, swatch(states[state].key), states[state].name),
      el("td.number", {}, `${estimated ? "≈ " : ""}${formatTime(totals[state])}`),
      el("td.number.dim", {}, formatShare(totals[state], whole)),
    ),
  );
  return el("table.totals", {}, ...rows);
}

/** @param {Lane} lane @param {number} index @param {string} key @param {Node | string} name */
function spanHeadline(lane, index, key, name) {
  const [from, length] = [lane.start[index], lane.length(index)];
  return [
    el("p.headline", {}, swatch(key), name, el("b", { "data-ns": length }, formatTime(length))),
    el("p.dim", {}, `from ${formatMoment(from, length / 100)}`),
  ];
}

/** @param {Lane} lane @param {number} index @param {typeof THREAD_STATES} states */
const describeMix = (lane, index, states) => [
  ...spanHeadline(lane, index, "mixed", "short intervals, merged"),
  totalsTable(lane.totals(lane.start[index], lane.start[index + 1]), states),
];

/** @param {Trace} trace @param {Thread} thread @param {number} index */
export function describeSpan(trace, thread, index) {
  const { lane } = thread;
  const [state, cpu] = [lane.state[index], lane.cpu[index]];
  if (state === MIXED) return describeMix(lane, index, THREAD_STATES);
  const { key, name, help } = THREAD_STATES[state];
  const reason = isBlocked(state) && trace.facts.reasons[lane.reason[index]];
  const lines = spanHeadline(lane, index, key, reason ? `${name}: ${reason}` : name);
  const moves = movesOf(thread);
  const move = moves[firstMove(moves, lane.start[index])];
  const where = state === RUNNING ? "on" : isWaiting(state) ? "for" : "last on";
  if (cpu >= 0 && key !== "unknown") lines[1].append(`, ${where} CPU ${cpu}`);
  if (move?.time === lane.start[index]) lines.push(el("p", {}, `Moved here from CPU ${move.from}`));
  if (key === "unknown") lines.push(el("p", {}, help));
  return lines;
}

/** A span of a CPU's lane or of its interrupts. @param {Trace} trace @param {Lane} lane @param {number} index */
export function describeCpuSpan(trace, lane, index) {
  const [state, who] = [lane.state[index], lane.who[index]];
  if (state === MIXED) return describeMix(lane, index, CPU_STATES);
  const { key, name, help } = CPU_STATES[state];
  if (state === HARDIRQ || state === SOFTIRQ)
    return spanHeadline(lane, index, key, irqName(trace, who, state === SOFTIRQ));
  if (state !== BUSY) return [...spanHeadline(lane, index, key, name), el("p", {}, help)];
  const holder = who < 0 ? "a task of another pid namespace" : taskName(trace.facts.tasks[who]);
  return spanHeadline(lane, index, key, holder);
}
