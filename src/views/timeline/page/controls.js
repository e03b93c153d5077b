/* The toolbar and the keys. */
import { byId, el, fill, inputById } from "./dom.js";
import { formatCount, formatNumber } from "./format.js";
import { jumpToWaker, panBy, stallRank, stepStall, zoomBy, zoomToSelection } from "./navigate.js";
import { ORDERS } from "./rows.js";
/** @import { Store } from "./store.js" */
/** @import { ThreadView } from "./thread_view.js" */

const darkScheme = () => matchMedia("(prefers-color-scheme: dark)");

/** @param {Store} store */
function switchTheme(store) {
  const { dataset } = document.documentElement;
  dataset.theme = dataset.theme === "dark" ? "light" : "dark";
  store.set({ look: store.state.look + 1 });
}

/** Takes the system's theme, now and when that changes. @param {Store} store */
export function followSystemTheme(store) {
  const follow = () => {
    document.documentElement.dataset.theme = darkScheme().matches ? "dark" : "light";
    store.set({ look: store.state.look + 1 });
  };
  darkScheme().addEventListener("change", follow);
  follow();
}

/**
 * Each has its keys, and perhaps the id of a button. timeline.html lists them for the user.
 * @param {Store} store @param {ThreadView} threads
 * @returns {{keys: string[], button?: string, run: () => void}[]}
 */
const commandsOf = (store, threads) => [
  { keys: ["w", "+", "="], button: "zoom-in", run: () => zoomBy(store, 1 / 1.6) },
  { keys: ["s", "-"], button: "zoom-out", run: () => zoomBy(store, 1.6) },
  { keys: ["0", "home"], button: "zoom-all", run: () => store.show(0, Infinity) },
  { keys: ["a", "arrowleft"], run: () => panBy(store, -0.15) },
  { keys: ["d", "arrowright"], run: () => panBy(store, 0.15) },
  { keys: ["arrowup"], run: () => threads.step(-1) },
  { keys: ["arrowdown"], run: () => threads.step(1) },
  { keys: ["f"], run: () => zoomToSelection(store) },
  { keys: ["g"], run: () => jumpToWaker(store) },
  { keys: ["n"], button: "stall-next", run: () => stepStall(store, 1) },
  { keys: ["p"], button: "stall-previous", run: () => stepStall(store, -1) },
  { keys: ["/"], run: () => inputById("filter").select() },
  { keys: ["escape"], run: () => store.set({ range: null, selected: -1, at: null }) },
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
  filter.addEventListener(
    "keydown",
    ({ key }) => ["Enter", "Escape"].includes(key) && filter.blur(),
  );
  sort.addEventListener("change", () => store.set({ sort: sort.value, reverse: false }));
  store.watch(["filter", "sort", "summary", "selected", "at"], () => {
    const { state, listed, stalls, trace } = store;
    const rank = stallRank(store);
    const some =
      listed.length < trace.threads.length ? `${formatNumber(listed.length)} of ` : "";
    if (filter.value !== state.filter) filter.value = state.filter;
    sort.value = state.sort;
    byId("summary").hidden = !state.summary;
    fill(byId("summary-switch"), state.summary ? "Hide summary" : "Show summary");
    fill(byId("listed"), some + formatCount(trace.threads.length, "thread"));
    fill(byId("stall-rank"), rank < 0 ? "Worst stalls" : `Stall ${rank + 1} of ${stalls.length}`);
  });
}

/** @param {Store} store @param {ThreadView} threads */
export function startControls(store, threads) {
  const commands = commandsOf(store, threads);
  startFields(store);
  for (const { button, run } of commands) if (button) byId(button).addEventListener("click", run);
  addEventListener("keydown", (event) => {
    const typing = event.target instanceof Element && event.target.closest("input, select, dialog");
    const command = commands.find(({ keys }) => keys.includes(event.key.toLowerCase()));
    if (!command || typing || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    byId("tooltip").hidden = true;
    command.run();
  });
}
