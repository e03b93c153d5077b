/* The parts of the page that never change: heading, findings, notes and legend. */
import { byId, el, fill, swatch } from "./dom.js";
import { formatCount, formatTime } from "./format.js";
import { BUSY, CPU_STATES, IDLE, STACKING, THREAD_STATES, UNKNOWN } from "./states.js";
/** @import { Facts, Finding, Trace } from "./types.js" */

const LINKED_VICTIMS = 50;
const SPANS = { key: "span", name: "span", help: "A request or other span of the application" };
const HOLDERS = { key: "tasks", name: "on a CPU", help: "Each thread has its own colour there" };
const SWITCHES = {
  key: "switches",
  name: "switches",
  help: "Threads took turns on a CPU within a few pixels",
};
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

/** Its link filters for the threads that it is about. @param {Finding} finding */
function findingItem({ text, tids, culprit, stack, next }) {
  const threads = [...tids.slice(0, LINKED_VICTIMS), ...(culprit ? [culprit.tid] : [])];
  const href = `#${new URLSearchParams({ filter: threads.join(",") })}`;
  const more = [stack && `Waiting at ${stack.slice(0, 3).join(" <- ")}`, next && `Next: ${next}`];
  return el(
    "li.finding",
    {},
    el("span", {}, text),
    " ",
    threads.length > 0 && el("a", { href }, "Show them"),
    el("p.dim", {}, more.filter(Boolean).join(" · ")),
  );
}

/** @param {Trace} trace */
function showFindings({ facts: { findings, notes, page, threads }, texts }) {
  const grain = texts.grain_ns;
  const dropped = `${formatCount(texts.dropped_spans, "span")} under ${formatTime(texts.least_span_ns)} were left out to fit.`;
  const reduced =
    `To keep this page under ${+(page.max_bytes / 1e6).toPrecision(3)} MB, intervals shorter than ` +
    `${formatTime(grain)} were merged. Totals are exact and the longest waits are whole. For full ` +
    "detail, cut a window from a recording with --from and --to (drag along the axis to get them), " +
    "or raise --max-size.";
  const quiet = !findings.length && threads.length > 0;
  fill(
    byId("findings"),
    ...findings.map(findingItem),
    quiet &&
      el(
        "li.note",
        {},
        "Nothing stands out. The longest single waits are listed beside the tracks.",
      ),
    grain > 0 && el("li.note.reduced", {}, reduced),
    texts.dropped_spans > 0 && el("li.note.reduced", {}, dropped),
    ...notes.map((note) => el("li.note", {}, note)),
  );
}

/** Lists only the states that the trace has. @param {Trace} trace */
function showLegend({ tasks, threads, threadOf, cpus, from, to }) {
  /** @param {Trace["cpus"][number]} cpu */
  const hasBystander = ({ track }) => track.who.some((who) => who >= 0 && !threadOf.has(who));
  const cpuTotals = cpus.flatMap(({ track, irqs }) => [
    track.totals(from, to),
    irqs.totals(from, to).fill(0, IDLE, IDLE + 1),
  ]);
  const onCpus = (/** @type {number} */ state) => cpuTotals.some((totals) => totals[state] > 0);
  const used = [
    ...STACKING.filter(
      (state) =>
        threads.some(({ totals }) => totals[state] > 0) || (state === UNKNOWN && onCpus(state)),
    ).map((state) => THREAD_STATES[state]),
    ...(threads.some(({ levels }) => levels.length) ? [SPANS] : []),
    ...(onCpus(BUSY) ? [HOLDERS, SWITCHES] : []),
    ...CPU_STATES.filter((_, state) => state > BUSY && onCpus(state)),
    ...(tasks.length > threads.length && cpus.some(hasBystander) ? [BYSTANDER] : []),
  ];
  byId("legend").prepend(
    ...used.map(({ key, name, help }) => el("span", { title: help }, swatch(key), name)),
  );
}

/** @param {Trace} trace */
export function showSummary(trace) {
  showHeading(trace.facts);
  showFindings(trace);
  showLegend(trace);
}
