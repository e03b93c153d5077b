/* The toolbar and the keys. */
import { byId, el, fill, inputById } from "./dom.js";
import { formatCount, formatNumber } from "./format.js";
import {
  clearOne,
  jumpToWaker,
  markRange,
  panBy,
  stallRank,
  stepMigration,
  stepSpan,
  stepStall,
  zoomBy,
  zoomTo,
  zoomToSelection,
} from "./navigate.js";
import { ORDERS, isPresent } from "./rows.js";
import { switchTheme } from "./theme.js";
/** @import { Store } from "./store.js" */
/** @import { ThreadView } from "./thread_view.js" */

/** Starts from the first thread if none is selected. @param {Store} store @param {ThreadView} threads @param {1 | -1} way @param {boolean} blocksOnly */
function stepAlong(store, threads, way, blocksOnly) {
  if (!store.trace.threadOf.has(store.state.selected)) threads.step(1);
  stepSpan(store, way, blocksOnly);
}

/**
 * Each has its keys, and perhaps the id of a button. timeline.html lists them for the user.
 * @param {Store} store @param {ThreadView} threads
 * @returns {{keys: string[], button?: string, run: (way: 1 | -1) => void}[]} `way` is -1 with Shift
 */
const commandsOf = (store, threads) => [
  { keys: ["w", "+", "="], button: "zoom-in", run: () => zoomBy(store, 1 / 1.6) },
  { keys: ["s", "-"], button: "zoom-out", run: () => zoomBy(store, 1.6) },
  { keys: ["0", "home"], button: "zoom-all", run: () => zoomTo(store, store.trace, 1) },
  { keys: ["a", "arrowleft"], run: () => panBy(store, -0.15) },
  { keys: ["d", "arrowright"], run: () => panBy(store, 0.15) },
  { keys: ["arrowup"], run: () => threads.step(-1) },
  { keys: ["arrowdown"], run: () => threads.step(1) },
  { keys: ["."], run: () => stepAlong(store, threads, 1, false) },
  { keys: [","], run: () => stepAlong(store, threads, -1, false) },
  { keys: ["b"], run: (way) => stepAlong(store, threads, way, true) },
  { keys: ["m"], run: (way) => stepMigration(store, way) },
  { keys: ["r"], run: () => markRange(store) },
  { keys: ["["], run: () => markRange(store, "from") },
  { keys: ["]"], run: () => markRange(store, "to") },
  { keys: ["c"], run: () => store.set({ cpuShare: store.state.cpuShare === null ? 100 : null }) },
  { keys: ["f"], run: () => zoomToSelection(store) },
  { keys: ["g"], run: () => jumpToWaker(store) },
  { keys: ["n"], button: "stall-next", run: () => stepStall(store, 1) },
  { keys: ["p"], button: "stall-previous", run: () => stepStall(store, -1) },
  { keys: ["/"], run: () => inputById("filter").select() },
  { keys: ["escape"], run: () => clearOne(store) },
  {
    keys: ["h"],
    button: "summary-switch",
    run: () => store.set({ summary: !store.state.summary }),
  },
  { keys: ["t"], button: "theme-switch", run: () => switchTheme(store) },
  {
    keys: ["?"],
    button: "help-switch",
    run: () => /** @type {HTMLDialogElement} */ (byId("help")).showModal(),
  },
];

/** @param {Store} store */
function startFields(store) {
  const [filter, sort] = [inputById("filter"), inputById("sort")];
  fill(sort, ...Object.entries(ORDERS).map(([value, { label }]) => el("option", { value }, label)));
  filter.addEventListener("input", () => store.set({ filter: filter.value }));
  filter.addEventListener("keydown", ({ key }) => {
    if (key === "Escape") store.set({ filter: "" });
    if (key === "Escape" || key === "Enter") filter.blur();
  });
  // After a choice by pointer, the arrow keys belong to the tracks again.
  let byKey = false;
  sort.addEventListener("keydown", () => (byKey = true));
  sort.addEventListener("pointerdown", () => (byKey = false));
  sort.addEventListener("change", () => {
    store.set({ sort: sort.value, reverse: false });
    if (!byKey) sort.blur();
  });
  store.watch(["filter", "range", "sort", "summary", "selected", "at"], () => {
    const { state, rows, stalls, trace } = store;
    const rank = stallRank(store);
    const count = rows.filter(isPresent).length;
    const some = count < trace.threads.length ? `${formatNumber(count)} of ` : "";
    if (filter.value !== state.filter) filter.value = state.filter;
    sort.value = state.sort;
    byId("summary").hidden = !state.summary;
    fill(byId("summary-switch"), state.summary ? "Hide summary" : "Show summary");
    fill(byId("listed"), some + formatCount(trace.threads.length, "thread"), state.range && " in the range");
    fill(byId("stall-rank"), rank < 0 ? "Worst stalls" : `Stall ${rank + 1} of ${stalls.length}`);
  });
}

/** @param {Store} store @param {ThreadView} threads */
export function startControls(store, threads) {
  const commands = commandsOf(store, threads);
  startFields(store);
  for (const { button, run } of commands) if (button) byId(button).addEventListener("click", () => run(1));
  addEventListener("keydown", (event) => {
    // A menu would take a letter as the start of a choice.
    const fields = event.key.length > 1 && event.key !== "Escape" ? "input, dialog, select" : "input, dialog";
    const typing = event.target instanceof Element && event.target.closest(fields);
    const command = commands.find(({ keys }) => keys.includes(event.key.toLowerCase()));
    if (!command || typing || event.metaKey) return;
    // Many layouts need AltGr or Option for a bracket.
    if ((event.ctrlKey || event.altKey) && !(event.altKey && "[]".includes(event.key))) return;
    event.preventDefault();
    byId("tooltip").hidden = true;
    command.run(event.shiftKey ? -1 : 1);
  });
}
