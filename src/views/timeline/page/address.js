/* Keeps the view in the URL's fragment, so that it can be shared, reloaded and gone back to. */
import { clamp } from "./dom.js";
import { ORDERS } from "./rows.js";
import { firstState } from "./store.js";
/** @import { Store, ViewState } from "./store.js" */
/** @import { Trace } from "./types.js" */

/** Browsers limit how often a page may rewrite its address. */
const SETTLE_MS = 150;

/** The tasks that have had a tid, oldest first. @param {Trace} trace @param {number} tid */
const livesOf = (trace, tid) =>
  trace.tasks.flatMap((task, id) => (task.tid === tid ? [id] : []));

/** @param {Store} store */
function addressOf({ state, trace }) {
  const fields = new URLSearchParams();
  const put = (/** @type {string} */ key, /** @type {number[]} */ ...numbers) =>
    fields.set(key, numbers.map(Math.round).join("-"));
  const { view, range, selected } = state;
  if (view.to - view.from < trace.to - trace.from) put("view", view.from, view.to);
  if (range) put("range", range.from, range.to);
  if (selected >= 0) {
    const { tid } = trace.tasks[selected];
    const life = livesOf(trace, tid).indexOf(selected);
    put("thread", tid, ...(life ? [life] : []));
  }
  if (state.at !== null) put("at", state.at);
  if (state.level >= 0) put("span", state.level);
  if (state.filter) fields.set("filter", state.filter);
  if (state.sort !== "busy" || state.reverse)
    fields.set("sort", (state.reverse ? "-" : "") + state.sort);
  if (state.folded.size) fields.set("fold", [...state.folded].join("."));
  if (state.threadRow || selected >= 0 || fields.has("view")) put("row", state.threadRow);
  if (state.cpuRow) put("cpu", state.cpuRow);
  if (state.cpuShare !== null) put("cpus", state.cpuShare);
  if (!state.summary) put("summary", 0);
  return `#${fields}`;
}

/** Anything that makes no sense for this trace is ignored. @param {Store} store */
function readAddress(store) {
  const { trace } = store;
  const fields = new URLSearchParams(location.hash.slice(1));
  const numbers = (/** @type {string} */ key) =>
    fields
      .get(key)
      ?.match(/^\d+(-\d+)?$/)?.[0]
      .split("-")
      .map(Number) ?? [];
  const interval = (/** @type {string} */ key) => {
    const [from, to] = numbers(key).map((time) => clamp(time, trace.from, trace.to));
    return from < to ? { from, to } : null;
  };
  const [tid, life = 0] = numbers("thread");
  const sort = fields.get("sort")?.replace(/^-/, "") ?? "";
  const first = firstState(trace);
  const view = interval("view") ?? first.view;
  const [[row], [cpuRow = 0], [cpuShare]] = ["row", "cpu", "cpus"].map(numbers);
  store.set({
    range: interval("range"),
    selected: livesOf(trace, tid)[life] ?? -1,
    at: numbers("at")[0] ?? null,
    level: numbers("span")[0] ?? -1,
    filter: fields.get("filter") ?? "",
    sort: Object.hasOwn(ORDERS, sort) ? sort : first.sort,
    reverse: fields.get("sort")?.startsWith("-") ?? false,
    summary: fields.get("summary") !== "0",
    folded: new Set(fields.get("fold")?.match(/\d+/g)?.map(Number)),
    threadRow: row ?? 0,
    reveal: store.state.reveal + Number(row === undefined),
    cpuRow,
    cpuShare: cpuShare === undefined ? null : clamp(cpuShare, 0, 100),
  });
  store.show(view.from, view.to - view.from);
}

/** A page in a sandboxed frame may not change its address, and works without. @param {Store} store @param {boolean} push */
function writeAddress(store, push) {
  const address = addressOf(store);
  try {
    if (address !== (location.hash || "#")) history.replaceState(null, "", address);
    if (push) history.pushState(null, "", address);
  } catch (error) {
    if (!(error instanceof DOMException)) throw error;
  }
}

/** Makes the present view one that the browser's Back returns to. @param {Store} store */
export const rememberView = (store) => writeAddress(store, true);

/** @param {Store} store */
export function followAddress(store) {
  let timer = 0;
  readAddress(store);
  addEventListener("popstate", () => readAddress(store));
  store.watch(/** @type {(keyof ViewState)[]} */ (Object.keys(store.state)), () => {
    clearTimeout(timer);
    timer = window.setTimeout(() => writeAddress(store, false), SETTLE_MS);
  });
}
