/* The moves that buttons, keys and clicks share. */
import { rememberView } from "./address.js";
import { BY_THREAD, isBlocked, isWaiting } from "./states.js";
import { waitAround } from "./waits.js";
/** @import { Store } from "./store.js" */
/** @import { Interval, Wait } from "./types.js" */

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

/** @param {Store} store @param {Interval} interval @param {number} room how many times its length to show */
export function zoomTo(store, { from, to }, room) {
  const length = store.fittedLength((to - from) * room);
  store.show((from + to - length) / 2, length);
}

/** The span that the details are about. A span of a wait for a CPU brings the whole wait. @param {Store} store */
export function pickedSpan({ state, trace }) {
  const thread = trace.threadOf.get(state.selected);
  const index = thread && state.at !== null ? thread.track.at(state.at) : -1;
  if (!thread || index < 0) return null;
  const { track } = thread;
  const wait = isWaiting(track.state[index]) ? waitAround(thread, index) : null;
  const { from, to } = wait ?? { from: track.start[index], to: track.start[index + 1] };
  const wokenAt = isBlocked(track.state[index]) ? to : from;
  const waker = track.waker[index] === BY_THREAD ? track.who[index] : -1;
  return { thread, index, wait, from, to, wokenAt, waker };
}

/** Selects a task, and undoes a filter or a fold that hides it. @param {Store} store @param {number} id @param {?number} at */
export function selectTask(store, id, at) {
  const thread = store.trace.threadOf.get(id);
  const folded = new Set(store.state.folded);
  if (thread && !store.listed.includes(thread)) store.set({ filter: "" });
  if (thread && folded.delete(thread.task.group)) store.set({ folded });
  store.set({ selected: id, at });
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
  // A wakeup that overtook the switch-out is booked late, when the waker may have left too.
  const track = store.trace.threadOf.get(picked.waker)?.track;
  const late = track && track.start[track.find(picked.wokenAt)] === picked.wokenAt;
  jumpTo(store, picked.waker, Math.max(store.trace.from, picked.wokenAt - (late ? 1 : 0)));
}

/** @param {Store} store @param {Wait} wait */
export function showStall(store, wait) {
  store.set({ range: null });
  selectTask(store, wait.thread.id, wait.from);
  zoomTo(store, wait, 4);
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

/** To the measured range, or else to the picked span. @param {Store} store */
export function zoomToSelection(store) {
  const picked = pickedSpan(store);
  if (store.state.range) zoomTo(store, store.state.range, 1.1);
  else if (picked) zoomTo(store, picked, 3);
}
