/*
 * The application's own spans. Those of a thread lie on tracks, one for each level of nesting, where
 * a span is BUSY, `who` is its name and `reason` its kind.
 */
import { BUSY, IDLE } from "./states.js";
import { Track } from "./track.js";
/** @import { Columns } from "./unpack.js" */
/** @import { AppSpan, Interval, Thread } from "./types.js" */

export const WHOLE_SPAN = 0;
export const CUT_SPAN = 1;
/** It is drawn as a span of 1 ns. */
export const INSTANT = 2;

/** @typedef {{from: number, to: number, name: number, kind: number}} ReadSpan */

/** @param {ReadSpan[]} spans in order, and none overlapping */
function levelOf(spans) {
  const track = new Track(2 * spans.length);
  let index = 0;
  track.state.fill(IDLE);
  track.start[0] = spans[0].from;
  for (const { from, to, name, kind } of spans) {
    if (from > track.start[index]) track.start[++index] = from;
    track.state[index] = BUSY;
    track.who[index] = name;
    track.reason[index] = kind;
    track.start[++index] = to;
  }
  track.count = index;
  return track;
}

/** Puts each span on the first level that is free. @param {Columns} columns @param {number} from */
export function readAppSpans(columns, from) {
  /** @type {ReadSpan[][]} */
  const levels = [];
  for (let left = columns.track.next(); left; left--) {
    from += columns.step.next();
    const [length, name] = [columns.appSpan.next(), columns.name.next()];
    const kind = name & 1 ? CUT_SPAN : length ? WHOLE_SPAN : INSTANT;
    const span = { from, to: from + (length || 1), name: name >>> 1, kind };
    const level = levels.find((spans) => spans[spans.length - 1].to <= span.from);
    if (level) level.push(span);
    else levels.push([span]);
  }
  return levels.map(levelOf);
}

/** @param {Thread} thread @param {number} level @param {number} index @returns {AppSpan} */
export function appSpanOf(thread, level, index) {
  const track = thread.levels[level];
  return { thread, level, ...track.interval(index), name: track.who[index], kind: track.reason[index] };
}

/** Of the whole spans that overlap a range, the slowest first. @param {Thread[]} threads @param {Interval} range @param {number} most */
export function slowestSpans(threads, { from, to }, most) {
  /** @type {AppSpan[]} */
  const spans = [];
  let least = 0;
  for (const thread of threads)
    thread.levels.forEach((track, level) => {
      for (let index = track.find(from); index < track.count && track.start[index] < to; index++) {
        if (track.state[index] !== BUSY || track.reason[index] || track.length(index) <= least)
          continue;
        spans.push(appSpanOf(thread, level, index));
        spans.sort((a, b) => b.to - b.from - (a.to - a.from)).splice(most);
        if (spans.length === most) least = spans[most - 1].to - spans[most - 1].from;
      }
    });
  return spans;
}
