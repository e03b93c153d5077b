/* The sortable table of threads, for the whole trace or the measured range. */
import { LongList, byId, el, fill } from "./dom.js";
import { formatShare, formatTime } from "./format.js";
import { selectTask } from "./navigate.js";
import { ORDERS, isPresent, sortRows } from "./rows.js";
import { RUNNING, STACKING, THREAD_STATES, blockedOf, waitingOf, wallOf } from "./states.js";
/** @import { Store } from "./store.js" */
/** @import { Figures } from "./rows.js" */

const TABLE_ROW_HEIGHT = 22;

/** @param {Float64Array} totals */
function stackedBar(totals) {
  const wall = wallOf(totals);
  const parts = STACKING.filter((state) => totals[state] > 0).map((state) => {
    const { key, name } = THREAD_STATES[state];
    const time = totals[state];
    const title = `${name}: ${formatTime(time)}, ${formatShare(time, wall)}`;
    const style = `width: ${(100 * time) / wall}%`;
    return el(`i.${key}`, { title, style, "data-state": key, "data-ns": Math.round(time) });
  });
  return el("span.bar", {}, ...parts);
}

/** @param {?number} value @param {(value: number) => string} format */
const orDash = (value, format) => (value === null ? "–" : format(value));

/** @type {{sort: string, title: string, cell: (row: Figures) => Node | string}[]} */
const TABLE_COLUMNS = [
  { sort: "name", title: "Thread", cell: ({ thread }) => thread.task.name },
  { sort: "tid", title: "TID", cell: ({ thread }) => `${thread.task.tid}` },
  { sort: "busy", title: "Where its time went", cell: ({ totals }) => stackedBar(totals) },
  { sort: "wall", title: "Wall", cell: ({ totals }) => formatTime(wallOf(totals)) },
  { sort: "running", title: "Running", cell: ({ totals }) => formatTime(totals[RUNNING]) },
  { sort: "wait", title: "CPU wait", cell: ({ totals }) => formatTime(waitingOf(totals)) },
  { sort: "blocked", title: "Blocked", cell: ({ totals }) => formatTime(blockedOf(totals)) },
  {
    sort: "longest",
    title: "Max wait",
    cell: ({ thread, range, longest }) =>
      (range && thread.track.hasMix(range) ? "≥ " : "") + orDash(longest, formatTime),
  },
  {
    sort: "migrations",
    title: "Migr.",
    cell: ({ thread, range }) => orDash(range ? null : thread.migrations, String),
  },
];

/** @param {Store} store */
function tableHeadings(store) {
  const { state } = store;
  return TABLE_COLUMNS.map(({ sort, title }) => {
    const rising = Boolean(ORDERS[sort].rising) !== state.reverse;
    const order = sort !== state.sort ? "none" : rising ? "ascending" : "descending";
    const click = () => store.set({ sort, reverse: sort === state.sort && !state.reverse });
    const words = sort === "busy" && state.range ? `${title} in the range` : title;
    return el("button", { click, role: "columnheader", "aria-sort": order }, words);
  });
}

/** @param {Store} store @param {Figures} row */
function tableRow(store, row) {
  const { id, task } = row.thread;
  const { selected } = store.state;
  const cells = TABLE_COLUMNS.map(({ cell }) => el("span", { role: "cell" }, cell(row)));
  const click = () => selectTask(store, id, null);
  const attributes = {
    click,
    role: "row",
    "data-tid": task.tid,
    "aria-selected": `${id === selected}`,
  };
  return el("div.cells", attributes, ...cells);
}

/** @param {Store} store */
export function startTable(store) {
  const list = new LongList(byId("table-rows"), (/** @type {Figures} */ row) =>
    tableRow(store, row),
  );
  store.watch(["filter", "sort", "reverse", "range"], () => list.scroller.scrollTo(0, 0));
  store.watch(["sort", "reverse", "range"], () =>
    fill(byId("table-head"), ...tableHeadings(store)),
  );
  store.watch(["filter", "sort", "reverse", "range"], () =>
    list.show(sortRows(store.rows.filter(isPresent), store.state), TABLE_ROW_HEIGHT),
  );
  store.watch(["selected", "summary"], () => list.show(list.rows, TABLE_ROW_HEIGHT));
  store.watch(["selected"], () =>
    list.reveal(list.rows.findIndex(({ thread }) => thread.id === store.state.selected)),
  );
}
