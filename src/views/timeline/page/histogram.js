/* The histogram of the listed threads' waits for a CPU, in the range or in the whole trace. */
import { byId, el, fill } from "./dom.js";
import { formatCount, formatNumber, formatTime } from "./format.js";
import { waitLengths } from "./waits.js";
/** @import { Store } from "./store.js" */
/** @import { Delays } from "./types.js" */

/** The histogram's first bar takes every wait under 2 to the power of this, in ns. */
const FIRST_POWER = 10;

/** Heights are logarithmic, so that the rare long waits show. @param {Delays} delays @param {string} remark */
function showHistogram({ counts, p50_ns, p99_ns, max_ns }, remark) {
  const sum = (/** @type {number[]} */ values) => values.reduce((a, b) => a + b, 0);
  const total = sum(counts);
  fill(byId("histogram-count"), `${formatNumber(total)} ${remark}`);
  if (!total) {
    for (const id of ["histogram", "histogram-axis"]) fill(byId(id));
    fill(byId("quantiles"), "None were seen.");
    return;
  }
  const bars = [sum(counts.slice(0, FIRST_POWER + 1)), ...counts.slice(FIRST_POWER + 1)];
  while (bars.length < 12) bars.push(0);
  const most = Math.log1p(Math.max(...bars));
  fill(
    byId("histogram"),
    ...bars.map((count, index) => {
      const to = 2 ** (FIRST_POWER + index);
      const title = `${formatTime(index ? to / 2 : 0)} to ${formatTime(to)}: ${formatCount(count, "wait")}`;
      const style = `height: ${(100 * Math.log1p(count)) / most}%`;
      return el("div", { title, "data-count": count }, el("i", { style }));
    }),
  );
  const ticks = [];
  for (
    let time = 1000;
    Math.log2(time) < FIRST_POWER + bars.length - 2;
    time *= bars.length > 20 ? 100 : 10
  ) {
    const style = `left: ${(100 * (Math.log2(time) - FIRST_POWER + 1)) / bars.length}%`;
    ticks.push(el("span", { style }, formatTime(time).replace(/\.0+/, "")));
  }
  fill(byId("histogram-axis"), ...ticks);
  const figures = Object.entries({ median: p50_ns, p99: p99_ns, max: max_ns });
  fill(
    byId("quantiles"),
    ...figures.map(([name, time]) =>
      el("span", {}, `${name} `, el("b", {}, formatTime(time ?? 0))),
    ),
  );
}

/** @param {Float64Array} lengths sorted @returns {Delays} */
function delaysOf(lengths) {
  const quantile = (/** @type {number} */ share) => lengths[Math.ceil(share * lengths.length) - 1];
  const counts = [];
  for (let index = 0, limit = 1; index < lengths.length; limit *= 2) {
    const first = index;
    while (index < lengths.length && lengths[index] < limit) index++;
    counts.push(index - first);
  }
  return { counts, p50_ns: quantile(0.5), p99_ns: quantile(0.99), max_ns: quantile(1) };
}

/** The file has the whole trace's histogram, which is right even where spans were merged. @param {Store} store */
export function startHistogram(store) {
  store.watch(["range", "filter"], () => {
    const { listed, trace, state } = store;
    const range = state.range ?? trace;
    if (!state.range && listed.length === trace.threads.length)
      return showHistogram(trace.facts.delays, "ended, log scale");
    const merged = listed.some(({ track }) => track.hasMix(range));
    const remark = merged ? "not merged" : state.range ? "ended in the range" : "ended, log scale";
    showHistogram(delaysOf(waitLengths(listed, range)), remark);
  });
}
