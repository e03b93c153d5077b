/* On-CPU samples: which functions threads ran in a range of time. */
import { el } from "./dom.js";
import { formatCount, formatNumber, formatShare } from "./format.js";
/** @import { Columns } from "./unpack.js" */
/** @import { Interval, Thread, Trace } from "./types.js" */

const LISTED_FUNCTIONS = 8;

/** @param {Columns} columns @param {number} from @returns {Thread["samples"]} */
export function readSamples(columns, from) {
  const count = columns.track.next();
  if (!count) return null;
  const samples = { time: new Float64Array(count), stack: new Uint32Array(count) };
  for (let index = 0; index < count; index++) {
    samples.time[index] = from += columns.step.next();
    samples.stack[index] = columns.name.next();
  }
  return samples;
}

/** The samples of each stack. @param {Thread[]} threads @param {Interval} range */
function countStacks(threads, { from, to }) {
  /** @type {Map<number, number>} */
  const counts = new Map();
  for (const { samples } of threads)
    samples?.stack.forEach((stack, index) => {
      if (samples.time[index] >= from && samples.time[index] < to)
        counts.set(stack, (counts.get(stack) ?? 0) + 1);
    });
  return counts;
}

/** The samples in each function, and in it or what it calls. @param {Trace} trace @param {Map<number, number>} stacks */
function countFunctions({ texts }, stacks) {
  /** @type {Map<number, {name: string, self: number, total: number}>} */
  const functions = new Map();
  for (const [stack, count] of stacks)
    texts.samples[stack].forEach((number, depth) => {
      const entry = functions.get(number) ?? { name: texts.functions[number], self: 0, total: 0 };
      functions.set(number, entry);
      entry.total += count;
      if (!depth) entry.self += count;
    });
  return [...functions.values()].sort((a, b) => b.self - a.self || b.total - a.total);
}

/** A handful of samples gets counts, never shares. @param {Trace} trace @param {Thread[]} threads @param {Interval} range */
export function functionList(trace, threads, range, title = "Functions") {
  if (!trace.texts.functions.length) return [];
  const functions = countFunctions(trace, countStacks(threads, range));
  const all = functions.reduce((sum, { self }) => sum + self, 0);
  const heading = el("h3", {}, `${title} `, el("span.dim", {}, formatCount(all, "sample")));
  const amount = (/** @type {number} */ count) =>
    all < trace.facts.page.samples_for_a_share ? formatNumber(count) : formatShare(count, all);
  const rows = functions.slice(0, LISTED_FUNCTIONS).map(({ name, self, total }) =>
    el(
      "tr",
      { "data-samples": self },
      el("td", { title: name }, name),
      el("td.number", {}, amount(self)),
      el("td.number.dim", {}, amount(total)),
    ),
  );
  const titles = el("tr.dim", {}, el("td"), el("td.number", {}, "self"), el("td.number", {}, "total"));
  return all ? [heading, el("table.functions", {}, titles, ...rows)] : [heading];
}
