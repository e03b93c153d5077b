/* Numbers as text for people. */

export const UNNAMED = "(unnamed)";
const TIME_UNITS = ["ns", "µs", "ms", "s"];

/** The index in TIME_UNITS that suits a time. @param {number} ns */
const unitOf = (ns) => Math.max(0, Math.min(3, Math.floor(Math.log10(ns * 1.0005) / 3)));

/** A length to three digits: "19.2 ms". @param {number} ns */
export function formatTime(ns) {
  if (!ns) return "0";
  const unit = unitOf(ns);
  const value = ns / 1000 ** unit;
  const decimals = !unit || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
  return `${value.toFixed(decimals)} ${TIME_UNITS[unit]}`;
}

/**
 * A moment, with the digits that tell apart moments `step` apart, in the unit that suits `last`.
 * @param {number} ns @param {number} step
 */
export function formatMoment(ns, step, last = ns) {
  const unit = unitOf(last);
  const decimals = Math.max(0, 3 * unit - Math.floor(Math.log10(Math.max(1, step))));
  const digits = (ns / 1000 ** unit).toFixed(decimals).replace(/(?<=\.\d*)(\d{3})(?=\d)/g, "$1 ");
  return ns ? `${digits} ${TIME_UNITS[unit]}` : "0";
}

/** @param {number} part @param {number} whole */
export function formatShare(part, whole) {
  const percent = (100 * part) / whole;
  if (!part) return "0%";
  return percent < 0.05 ? "<0.1%" : `${percent.toFixed(percent < 99.95 ? 1 : 0)}%`;
}

/**
 * How busy a CPU was. With time that is not known, that is a lower bound, which is rounded down.
 * @param {number} busy @param {number} unknown @param {number} whole
 */
export function formatBusy(busy, unknown, whole) {
  const least = Math.floor((1000 * busy) / whole) / 10;
  if (unknown < whole / 2000) return `${formatShare(busy, whole)} busy`;
  return least ? `≥ ${least.toFixed(1)}% busy` : "not known";
}

/** "5,000". The first use of toLocaleString would take longer than a frame. @param {number} count */
export const formatNumber = (count) => String(count).replace(/\B(?=(\d{3})+$)/g, ",");

/** "1 thread", "5,000 threads". @param {number} count @param {string} noun */
export const formatCount = (count, noun) =>
  `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;

/** The options that select an interval on the command line. @param {import("./types.js").Interval} interval */
export function formatOptions({ from, to }) {
  const seconds = (/** @type {number} */ ns) => `${(ns / 1e9).toFixed(9).replace(/\.?0+$/, "")}s`;
  return `--from ${seconds(from)} --to ${seconds(to)}`;
}
