import { MIXED, STATE_COUNT } from "./states.js";

/** Running totals are kept at every so many spans, so a range costs about the same at any length. */
const STRIDE = 32;

/** Spans that follow each other without a gap, as columns. See views/timeline/track.h. */
export class Track {
  /** The totals of mixed spans, STATE_COUNT for each. @type {number[]} */ mixes = [];
  /** @type {?Float64Array} */ #sums = null;

  /** @param {number} capacity */
  constructor(capacity) {
    this.count = capacity;
    // One buffer, because a page can have 100,000 tracks.
    const buffer = new ArrayBuffer(8 + 21 * capacity);
    /** Span `i` ends where the next one starts. */
    this.start = new Float64Array(buffer, 0, capacity + 1);
    /** A CPU's holder or a waker, as an index in `tasks`; an interrupt's number; or -1. */
    this.who = new Int32Array(buffer, 8 + 8 * capacity, capacity).fill(-1);
    /** Off the CPU, a key of `texts.sites`. For a mixed span, its place in `mixes`. */
    this.site = new Uint32Array(buffer, 8 + 12 * capacity, capacity);
    this.cpu = new Int16Array(buffer, 8 + 16 * capacity, capacity);
    this.state = new Uint8Array(buffer, 8 + 18 * capacity, capacity);
    this.waker = new Uint8Array(buffer, 8 + 19 * capacity, capacity);
    this.reason = new Uint8Array(buffer, 8 + 20 * capacity, capacity);
  }

  /** @param {number} index */
  length(index) {
    return this.start[index + 1] - this.start[index];
  }

  /** @param {number} index */
  interval(index) {
    return { from: this.start[index], to: this.start[index + 1] };
  }

  /** The first span that ends after `time`, or `count`. @param {number} time */
  find(time, low = 0) {
    let high = this.count;
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (this.start[middle + 1] > time) high = middle;
      else low = middle + 1;
    }
    return low;
  }

  /** The span that holds `time`, or -1. @param {number} time */
  at(time) {
    const index = this.find(time);
    return index < this.count && this.start[index] <= time ? index : -1;
  }

  /** @param {number} index @param {number} from @param {number} to */
  overlap(index, from, to) {
    return Math.min(this.start[index + 1], to) - Math.max(this.start[index], from);
  }

  /** Adds `part` ns of a span. @param {Float64Array} totals @param {number} index @param {number} part */
  addPart(totals, index, part) {
    if (this.state[index] === MIXED) this.#addMix(totals, index, part);
    else totals[this.state[index]] += part;
  }

  /** @param {Float64Array} totals @param {number} index @param {number} part */
  #addMix(totals, index, part) {
    const share = part / this.length(index);
    for (let state = 0; state < STATE_COUNT; state++)
      totals[state] += this.mixes[this.site[index] + state] * share;
  }

  /**
   * Adds the time in each state within a range, and returns `find(to)`.
   * @param {Float64Array} totals @param {number} from @param {number} to
   */
  addRange(totals, from, to, index = this.find(from)) {
    const { start, state, count } = this;
    if (index >= count || start[index] >= to) return index;
    // The first and the last span may be cut. Those between are whole, and need no checks.
    this.addPart(totals, index, this.overlap(index, from, to));
    if (start[index + 1] > to) return index;
    index++;
    if (index + 3 * STRIDE <= count && start[index + 3 * STRIDE] <= to) {
      for (; index % STRIDE; index++) this.addPart(totals, index, this.length(index));
      index = this.#addStrides(totals, index, to);
    }
    for (let begin = start[index], end; index < count && (end = start[index + 1]) <= to; index++) {
      const kind = state[index];
      if (kind === MIXED) this.#addMix(totals, index, end - begin);
      else totals[kind] += end - begin;
      begin = end;
    }
    if (index < count) this.addPart(totals, index, to - start[index]);
    return index;
  }

  /** @param {number} from @param {number} to */
  totals(from, to) {
    const totals = new Float64Array(STATE_COUNT);
    this.addRange(totals, from, to);
    return totals;
  }

  /** Whether `time` is inside a mixed span, so that totals up to it are estimates. @param {number} time */
  cutsMix(time) {
    const index = this.at(time);
    return index >= 0 && this.state[index] === MIXED && this.start[index] < time;
  }

  /** Whether any span in a range is mixed. @param {{from: number, to: number}} range */
  hasMix({ from, to }) {
    if (!this.mixes.length) return false;
    const index = this.state.indexOf(MIXED, this.find(from));
    return index >= 0 && this.start[index] < to;
  }

  /** @param {Float64Array} totals @param {number} index @param {number} to */
  #addStrides(totals, index, to) {
    const limit = this.find(to, index);
    const sums = (this.#sums ??= this.#accumulate());
    const end = limit - (limit % STRIDE);
    const before = (index / STRIDE) * STATE_COUNT;
    const after = (end / STRIDE) * STATE_COUNT;
    for (let state = 0; state < STATE_COUNT; state++)
      totals[state] += sums[after + state] - sums[before + state];
    return end;
  }

  #accumulate() {
    const sums = new Float64Array((Math.floor(this.count / STRIDE) + 1) * STATE_COUNT);
    const sofar = new Float64Array(STATE_COUNT);
    const { start, state, count } = this;
    for (let index = 0, at = STATE_COUNT; index + STRIDE <= count; ) {
      for (const end = index + STRIDE; index < end; index++) {
        if (state[index] === MIXED) this.#addMix(sofar, index, this.length(index));
        else sofar[state[index]] += start[index + 1] - start[index];
      }
      for (let each = 0; each < STATE_COUNT; each++) sums[at++] = sofar[each];
    }
    return sums;
  }
}
