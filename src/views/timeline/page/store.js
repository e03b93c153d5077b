/* What the user is looking at. Each part of the page redraws when its share of that changes. */
import { clamp } from "./dom.js";
import { filterThreads, measureThreads } from "./rows.js";
import { longestWaits } from "./waits.js";
/** @import { Interval, Trace } from "./types.js" */

const NARROWEST_NS = 200;
const MOST_STALLS = 100;

/**
 * @typedef {object} ViewState
 * @property {Interval} view
 * @property {?Interval} range the one that the figures and the order are for
 * @property {?Interval} draft a range that is still being dragged
 * @property {number} selected an index in `tasks`, or -1
 * @property {?number} at the moment of the selected task that the details are about
 * @property {number} level if that is a moment of an application's span, its level; or -1
 * @property {string} filter
 * @property {string} sort a key of ORDERS
 * @property {boolean} reverse
 * @property {Set<number>} folded processes whose threads are hidden
 * @property {boolean} summary whether it is shown
 * @property {number} threadRow the first in sight
 * @property {number} cpuRow
 * @property {?number} cpuShare the percentage of the height that the CPUs have, if the user chose it
 * @property {number} reveal changes when the selection should be scrolled into sight
 * @property {number} look changes with the theme
 */

/** @param {Trace} trace @returns {ViewState} */
export const firstState = ({ from, to }) => ({
  view: { from, to: Math.max(to, from + 1) },
  range: null,
  draft: null,
  selected: -1,
  at: null,
  level: -1,
  filter: "",
  sort: "busy",
  reverse: false,
  folded: new Set(),
  summary: true,
  threadRow: 0,
  cpuRow: 0,
  cpuShare: null,
  reveal: 0,
  look: 0,
});

export class Store {
  /** @type {{keys: (keyof ViewState)[], run: () => void, due: boolean}[]} */ #watchers = [];
  #framed = false;

  /** @param {Trace} trace */
  constructor(trace) {
    this.trace = trace;
    this.state = firstState(trace);
    /** The threads that pass the filter, their figures, and their longest waits for a CPU. */
    this.listed = trace.threads;
    this.rows = measureThreads(this.listed, null);
    this.stalls = longestWaits(this.listed, trace, MOST_STALLS);
  }

  /** A new order or selection scrolls, unless `change` says where to. @param {Partial<ViewState>} change */
  set(change) {
    const before = this.state;
    const state = (this.state = { ...before, ...change });
    const changed = (/** @type {(keyof ViewState)[]} */ ...keys) =>
      keys.some((key) => state[key] !== before[key]);
    if ("at" in change) state.level = change.level ?? -1;
    if (changed("filter", "range")) {
      this.listed = filterThreads(this.trace.threads, state.filter);
      this.rows = measureThreads(this.listed, state.range);
      this.stalls = longestWaits(this.listed, state.range ?? this.trace, MOST_STALLS);
    }
    if (change.threadRow === undefined) {
      const reordered = changed("filter", "range", "sort", "reverse");
      if (reordered) state.threadRow = 0;
      if (reordered || (state.selected >= 0 && changed("selected", "at"))) state.reveal++;
    }
    for (const watcher of this.#watchers) watcher.due ||= changed(...watcher.keys);
    this.#schedule();
  }

  /** The nearest length that a view can have. @param {number} length */
  fittedLength(length) {
    return clamp(Math.max(length, NARROWEST_NS), 1, this.trace.to - this.trace.from);
  }

  /** Shows `length` ns from `from`, or the nearest that the trace has. @param {number} from @param {number} length */
  show(from, length) {
    length = this.fittedLength(length);
    from = clamp(from, this.trace.from, this.trace.to - length);
    this.set({ view: { from, to: from + length } });
  }

  /**
   * Runs `run` in the next frame, and in each one before which any of `keys` changed.
   * @param {(keyof ViewState)[]} keys @param {() => void} run
   * @returns {() => void} asks for one more run
   */
  watch(keys, run) {
    const watcher = { keys, run, due: true };
    this.#watchers.push(watcher);
    this.#schedule();
    return () => {
      watcher.due = true;
      this.#schedule();
    };
  }

  #schedule() {
    if (this.#framed) return;
    this.#framed = true;
    requestAnimationFrame(() => {
      this.#framed = false;
      for (const watcher of this.#watchers) {
        if (!watcher.due) continue;
        watcher.due = false;
        watcher.run();
      }
    });
  }
}
