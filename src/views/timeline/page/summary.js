/* The parts of the page that never change: heading, findings, notes, histogram and legend. */
import { byId, el, fill, swatch } from "./dom.js";
import { formatCount, formatNumber, formatTime } from "./format.js";
import { CPU_STATES, IDLE, STACKING, THREAD_STATES, UNKNOWN } from "./states.js";
/** @import { Delays, Facts, Trace } from "./types.js" */

/** The histogram's first bar takes every wait under 2 to the power of this, in ns. */
const FIRST_POWER = 10;
const BYSTANDER = {
  key: "bystander",
  name: "other threads",
  help: "A thread without a track had the CPU",
};

/** @param {Facts} facts */
function showHeading({ page, source }) {
  const heading = page.heading.trim();
  const split = heading.lastIndexOf(": ");
  const about = [
    heading.slice(split + 1),
    `source: ${source}`,
    page.kernel && `Linux ${page.kernel}`,
  ];
  document.title = `${heading} – schedwhy`;
  fill(byId("title"), split < 0 ? "Timeline" : heading.slice(0, split));
  fill(byId("about"), about.filter(Boolean).join(" · "));
}

/** @param {Facts} facts */
function showFindings({ findings, notes, page, threads }) {
  const grain = Math.max(page.thread_grain_ns, page.cpu_grain_ns);
  const reduced =
    `To keep this page under ${+(page.max_bytes / 1e6).toPrecision(3)} MB, intervals shorter than ` +
    `${formatTime(grain)} were merged. Totals are exact and the longest waits are whole. For full ` +
    "detail, cut a window from a recording with --from and --to (drag along the axis to get them), " +
    "or raise --max-size.";
  const quiet = !findings.length && threads.length > 0;
  fill(
    byId("findings"),
    ...findings.map(({ text }) => el("li.finding", {}, text)),
    quiet &&
      el(
        "li.note",
        {},
        "Nothing stands out in the totals. The longest single waits are listed beside the tracks.",
      ),
    grain > 0 && el("li.note.reduced", {}, reduced),
    ...notes.map((note) => el("li.note", {}, note)),
  );
}

/** Heights are logarithmic, so that the rare long waits show. @param {Delays} delays */
function showHistogram({ counts, p50_ns, p99_ns, max_ns }) {
  const sum = (/** @type {number[]} */ values) => values.reduce((a, b) => a + b, 0);
  const total = sum(counts);
  if (!total) {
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
  fill(byId("histogram-count"), `${formatNumber(total)} ended, log scale`);
  fill(
    byId("quantiles"),
    ...figures.map(([name, time]) =>
      el("span", {}, `${name} `, el("b", {}, formatTime(time ?? 0))),
    ),
  );
}

/** Lists only the states that the trace has. @param {Trace} trace */
function showLegend({ threads, threadOf, cpus, from, to }) {
  /** @param {Trace["cpus"][number]} cpu */
  const hasBystander = ({ track }) => track.who.some((who) => who >= 0 && !threadOf.has(who));
  const cpuTotals = cpus.flatMap(({ track, irqs }) => [
    track.totals(from, to),
    irqs.totals(from, to),
  ]);
  const onCpus = (/** @type {number} */ state) => cpuTotals.some((totals) => totals[state] > 0);
  const used = [
    ...STACKING.filter(
      (state) =>
        threads.some(({ totals }) => totals[state] > 0) || (state === UNKNOWN && onCpus(state)),
    ).map((state) => THREAD_STATES[state]),
    ...CPU_STATES.filter((_, state) => state > IDLE && onCpus(state)),
    ...(cpus.some(hasBystander) ? [BYSTANDER] : []),
  ];
  byId("legend").prepend(
    ...used.map(({ key, name, help }) => el("span", { title: help }, swatch(key), name)),
  );
}

/** @param {Trace} trace */
export function showSummary(trace) {
  showHeading(trace.facts);
  showFindings(trace.facts);
  showHistogram(trace.facts.delays);
  showLegend(trace);
}
