/* The moves that buttons, keys and clicks share. */
import { rememberView } from "./address.js";
import { appSpanOf } from "./app_spans.js";
import { BUSY, BY_THREAD, isBlocked, isWaiting } from "./states.js";
import { firstMove, movesOf, waitAround, wakeupOf } from "./waits.js";
/** @import { Store } from "./store.js" */
/** @import { AppSpan, Interval, Wait } from "./types.js" */

/** @param {Store} store @param {number} factor under 1 zooms in @param {number} [anchor] the time that stays in place */
export function zoomBy(store, factor, anchor) {
  const { view, at } = store.state;
  anchor ??= at !== null && at > view.from && at < view.to ? at : (view.from + view.to) / 2;
  const length = store.fittedLength((view.to - view.from) * factor);
  store.show(anchor - ((anchor - view.from) * length) / (view.to - view.from), length);
}

/** @param {Store} store @param {number} share of the view's length */
export function panBy(store, share) {
  const { from, to } = store.state.view;
  store.show(from + (to - from) * share, to - from);
}

/** A jump, which the browser's Back undoes. @param {Store} store @param {Interval} interval @param {number} room how many times its length to show */
export function zoomTo(store, { from, to }, room) {
  rememberView(store);
  const length = store.fittedLength((to - from) * room);
  store.show((from + to - length) / 2, length);
}

/** The span that the details are about. A span of a wait for a CPU brings the whole wait. @param {Store} store */
export function pickedSpan({ state, trace }) {
  const thread = trace.threadOf.get(state.selected);
  const index = thread && state.at !== null ? thread.track.at(state.at) : -1;
  if (!thread || index < 0 || state.level >= 0) return null;
  const { track } = thread;
  const wait = isWaiting(track.state[index]) ? waitAround(thread, index) : null;
  const { from, to } = wait ?? track.interval(index);
  const { time, kind, who } = wakeupOf(trace, thread, index);
  return { thread, index, wait, from, to, wokenAt: time, waker: kind === BY_THREAD ? who : -1 };
}

/** @param {Store} store */
export function pickedAppSpan({ state, trace }) {
  const thread = trace.threadOf.get(state.selected);
  const track = thread?.levels[state.level];
  const index = track?.at(state.at ?? -1) ?? -1;
  return thread && track?.state[index] === BUSY ? appSpanOf(thread, state.level, index) : null;
}

/** @param {Store} store @param {AppSpan} span */
export function showAppSpan(store, span) {
  zoomTo(store, span, 1.5);
  selectTask(store, span.thread.id, span.from, span.level);
}

/** Selects a task, and undoes a filter or a fold that hides it. @param {Store} store @param {number} id @param {?number} at */
export function selectTask(store, id, at, level = -1) {
  const thread = store.trace.threadOf.get(id);
  const folded = new Set(store.state.folded);
  if (thread && !store.listed.includes(thread)) store.set({ filter: "" });
  if (thread && folded.delete(thread.task.group)) store.set({ folded });
  store.set({ selected: id, at, level });
}

/** Goes to what a task did at a time, close enough to see it. @param {Store} store @param {number} id @param {number} time */
export function jumpTo(store, id, time) {
  const { from, to } = store.state.view;
  const track = store.trace.threadOf.get(id)?.track;
  const index = track?.at(time) ?? -1;
  const length = Math.min(to - from, track && index >= 0 ? 40 * track.length(index) : Infinity);
  rememberView(store);
  selectTask(store, id, time);
  if (time < from || time > to || length < to - from) store.show(time - length / 2, length);
}

/** @param {Store} store */
export function jumpToWaker(store) {
  const picked = pickedSpan(store);
  if (!picked || picked.waker < 0) return;
  // A wakeup that came before the thread left its CPU is dated at the switch, where the waker's
  // slice may end too. The moment before that is then the one to show.
  const track = store.trace.threadOf.get(picked.waker)?.track;
  const late = track && track.start[track.find(picked.wokenAt)] === picked.wokenAt;
  jumpTo(store, picked.waker, Math.max(store.trace.from, picked.wokenAt - (late ? 1 : 0)));
}

/** @param {Store} store @param {Wait} wait */
export function showStall(store, wait) {
  zoomTo(store, wait, 4);
  selectTask(store, wait.thread.id, wait.from);
}

/** The place of the picked wait among the longest, or -1. @param {Store} store */
export function stallRank(store) {
  const wait = pickedSpan(store)?.wait;
  return store.stalls.findIndex(
    ({ thread, first }) => thread === wait?.thread && first === wait.first,
  );
}

/** @param {Store} store @param {1 | -1} way 1 goes to the next shorter one */
export function stepStall(store, way) {
  const stall = store.stalls[Math.max(0, stallRank(store) + way)];
  if (stall) showStall(store, stall);
}

/** To the picked span, or else to the range. @param {Store} store */
export function zoomToSelection(store) {
  const picked = pickedSpan(store) ?? pickedAppSpan(store);
  if (picked) zoomTo(store, picked, 3);
  else if (store.state.range) zoomTo(store, store.state.range, 1.1);
}

/** Clears the selection, or else the range, or else the filter. @param {Store} store */
export function clearOne(store) {
  const { selected, range } = store.state;
  store.set(selected >= 0 ? { selected: -1, at: null } : range ? { range: null } : { filter: "" });
}

/** Selects a moment of a thread, and pans to it if it is out of view. @param {Store} store @param {number} id @param {number} time */
function stepTo(store, id, time) {
  const { from, to } = store.state.view;
  selectTask(store, id, time);
  if (time < from || time >= to) store.show(time - (to - from) / 2, to - from);
}

/**
 * Selects the selected thread's next or previous span, or with `blocksOnly` its next or previous
 * block. If no span is selected, the search starts at the edge of the view.
 * @param {Store} store @param {1 | -1} way @param {boolean} blocksOnly
 */
export function stepSpan(store, way, blocksOnly) {
  const thread = store.trace.threadOf.get(store.state.selected);
  if (!thread) return;
  const { track } = thread;
  const { view } = store.state;
  const picked = pickedSpan(store);
  const edge = way > 0 ? (picked?.to ?? pickedAppSpan(store)?.from ?? view.from) : (picked?.from ?? view.to) - 1;
  if (way < 0 && edge < track.start[0]) return;
  let index = way > 0 ? track.find(edge) : Math.min(track.find(edge), track.count - 1);
  while (blocksOnly && index >= 0 && index < track.count && !isBlocked(track.state[index]))
    index += way;
  if (index < 0 || index >= track.count) return;
  const { from, to } = track.interval(index);
  stepTo(store, thread.id, from < view.from && to > view.from + 1 ? Math.ceil(view.from) : from);
}

/** To the selected thread's next or previous migration, or if none is selected, any listed one's. @param {Store} store @param {1 | -1} way */
export function stepMigration(store, way) {
  const { selected, view } = store.state;
  const thread = store.trace.threadOf.get(selected);
  const picked = pickedSpan(store);
  const after = way > 0 ? (picked?.to ?? view.from) : (picked?.from ?? view.to);
  const candidates = (thread ? [thread] : store.listed).flatMap((each) => {
    const move = movesOf(each)[firstMove(movesOf(each), after) - Number(way < 0)];
    return move ? [{ id: each.id, time: move.time }] : [];
  });
  const [next] = candidates.sort((a, b) => way * (a.time - b.time));
  if (next) stepTo(store, next.id, next.time);
}

/**
 * Makes the picked span the range, or else the view. With `edge`, moves only that edge there.
 * @param {Store} store @param {"from" | "to"} [edge]
 */
export function markRange(store, edge) {
  const { from, to } = pickedSpan(store) ?? pickedAppSpan(store) ?? store.state.view;
  const here = { from: Math.round(from), to: Math.round(to) };
  const moved = edge && store.state.range && { ...store.state.range, [edge]: here[edge] };
  const range = moved && moved.from < moved.to ? moved : here;
  store.set(edge ? { range } : { range, at: null });
}
