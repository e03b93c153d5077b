/* Spans in words, for the tooltip and the details. */
import { CUT_SPAN, INSTANT } from "./app_spans.js";
import { el, swatch } from "./dom.js";
import { UNNAMED, formatMoment, formatShare, formatTime } from "./format.js";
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
import { firstMove, movesOf, waitAround, wakeupOf } from "./waits.js";
/** @import { Track } from "./track.js" */
/** @import { AppSpan, Interval, Task, Thread, Trace } from "./types.js" */

const LISTED_PARTS = 6;

/** @param {Task} task */
export const taskName = ({ name, tid }) =>
  el("span.task", {}, name || UNNAMED, " ", el("span.dim", {}, `${tid}`));

/** @param {Trace} trace @param {number} number @param {boolean} soft */
export function irqName({ texts }, number, soft) {
  if (number < 0) return soft ? "a softirq" : "an interrupt";
  if (soft) return `softirq ${texts.softirqs[number] ?? number}`;
  return `interrupt ${number}${texts.irqs[number] ? ` (${texts.irqs[number]})` : ""}`;
}

/** Who ended a block or began a wait, or null. @param {Trace} trace @param {Thread} thread @param {number} index */
export function wakerName(trace, thread, index) {
  const { kind, who } = wakeupOf(trace, thread, index);
  if (kind === BY_THREAD)
    return who < 0 ? "a thread that was not traced" : taskName(trace.tasks[who]);
  if (kind === BY_TIMER) return "a timer";
  return kind === BY_HARDIRQ || kind === BY_SOFTIRQ
    ? irqName(trace, who, kind === BY_SOFTIRQ)
    : null;
}

/**
 * What a block waited for, and who held it.
 * @param {Trace} trace @param {Track} track @param {number} index
 * @param {(holder: number) => Node} holderName
 */
export function describeObject(trace, track, index, holderName = (id) => taskName(trace.tasks[id])) {
  const site = isBlocked(track.state[index]) && trace.texts.sites[track.site[index]];
  const { object, holder, percent, idle } = site || {};
  const share = percent === 100 ? "" : ` for ${percent}% of it`;
  return [
    object !== undefined && el("p.object", {}, "Waited for ", el("b", {}, object)),
    holder !== undefined && el("p.holder", {}, "Held by ", holderName(holder), share),
    idle === true && el("p.dim", {}, "It was idle, waiting for work."),
  ];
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

/** @param {Interval} interval @param {string} key @param {Node | string} name */
export function headline({ from, to }, key, name) {
  const length = to - from;
  return [
    el("p.headline", {}, swatch(key), name, el("b", { "data-ns": length }, formatTime(length))),
    el("p.dim", {}, `from ${formatMoment(from, length / 100)}`),
  ];
}

/** @param {Track} track @param {number} index @param {typeof THREAD_STATES} states */
const describeMix = (track, index, states) => [
  ...headline(track.interval(index), "mixed", "short intervals, merged"),
  totalsTable(track.totals(track.start[index], track.start[index + 1]), states),
];

/** A wait that changed its queue or its kind is one wait, in parts. @param {Thread} thread @param {number} index */
function describeParts(thread, index) {
  const { track } = thread;
  const wait = waitAround(thread, index);
  const rows = [];
  for (let part = wait.first; part < Math.min(wait.end, wait.first + LISTED_PARTS); part++) {
    const { key, name } = THREAD_STATES[track.state[part]];
    const where = track.cpu[part] < 0 || key === "throttled" ? "" : ` for CPU ${track.cpu[part]}`;
    const length = el("td.number", {}, formatTime(track.length(part)));
    rows.push(el("tr", {}, el("td", {}, swatch(key), name + where), length));
  }
  const more = wait.end - wait.first - rows.length;
  if (more) rows.push(el("tr", {}, el("td.dim", {}, `${more} more parts`)));
  const { key } = THREAD_STATES[track.state[index]];
  return [...headline(wait, key, "waiting for a CPU"), el("table.parts", {}, ...rows)];
}

/** @param {Trace} trace @param {Thread} thread @param {number} index */
function describeWhole(trace, thread, index) {
  const { track } = thread;
  const [state, cpu] = [track.state[index], track.cpu[index]];
  const { key, name, help } = THREAD_STATES[state];
  const reason = isBlocked(state) && trace.facts.reasons[track.reason[index]];
  const lines = headline(track.interval(index), key, reason ? `${name}: ${reason}` : name);
  const moves = movesOf(thread);
  const move = moves[firstMove(moves, track.start[index])];
  const where = state === RUNNING ? "on" : isWaiting(state) ? "for" : "last on";
  if (cpu >= 0 && key !== "unknown") lines[1].append(`, ${where} CPU ${cpu}`);
  if (move?.time === track.start[index]) lines.push(el("p", {}, `Moved here from CPU ${move.from}`));
  if (key === "unknown") lines.push(el("p", {}, help));
  return lines;
}

/** @param {Trace} trace @param {Thread} thread @param {number} index */
export function describeSpan(trace, thread, index) {
  const { track } = thread;
  if (track.state[index] === MIXED) return describeMix(track, index, THREAD_STATES);
  const wait = isWaiting(track.state[index]) ? waitAround(thread, index) : null;
  const { from, to } = wait ?? track.interval(index);
  const lines =
    wait && wait.end - wait.first > 1
      ? describeParts(thread, index)
      : describeWhole(trace, thread, index);
  if (from <= trace.from || to >= trace.to)
    lines.push(el("p.dim", {}, "It reaches the edge of the window, and may be longer."));
  return lines;
}

/** A span of a CPU's track or of its interrupts. @param {Trace} trace @param {Track} track @param {number} index */
export function describeCpuSpan(trace, track, index) {
  const [state, who] = [track.state[index], track.who[index]];
  if (state === MIXED) return describeMix(track, index, CPU_STATES);
  const { key, name, help } = CPU_STATES[state];
  if (state === HARDIRQ || state === SOFTIRQ)
    return headline(track.interval(index), key, irqName(trace, who, state === SOFTIRQ));
  if (state !== BUSY) return [...headline(track.interval(index), key, name), el("p", {}, help)];
  const holder = who < 0 ? "a task of another pid namespace" : taskName(trace.tasks[who]);
  return headline(track.interval(index), key, holder);
}

/** @param {Trace} trace @param {AppSpan} span */
export function describeAppSpan({ texts }, { thread, from, to, name, kind }) {
  if (kind === INSTANT)
    return [el("p.headline", {}, texts.spans[name]), el("p.dim", {}, `at ${formatMoment(from, 1e3)}`)];
  const { track } = thread;
  return [
    ...headline({ from, to }, "span", texts.spans[name]),
    kind === CUT_SPAN && el("p.dim", {}, "Its start or its end was not seen, so it may be longer."),
    totalsTable(track.totals(from, to), THREAD_STATES, track.cutsMix(from) || track.cutsMix(to)),
  ];
}
