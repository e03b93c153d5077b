import { followAddress } from "./address.js";
import { startControls } from "./controls.js";
import { CpuView } from "./cpu_view.js";
import { decodeTrace } from "./decode.js";
import { startDetails } from "./details.js";
import { byId, fill } from "./dom.js";
import { startHistogram } from "./histogram.js";
import { startAxis, startOverview } from "./ruler.js";
import { Store } from "./store.js";
import { showSummary } from "./summary.js";
import { startTable } from "./table.js";
import { startTheme } from "./theme.js";
import { ThreadView } from "./thread_view.js";

/** The body's `data-status` says which parts of the page show. @param {import("./types.js").Trace} trace */
function openPage(trace) {
  const { dataset } = document.body;
  const store = new Store(trace);
  startTheme(store);
  showSummary(trace);
  if (!trace.threads.length || trace.to === trace.from) {
    fill(byId("status"), "Nothing to draw: no selected thread is in the window.");
    dataset.status = "empty";
    return;
  }
  dataset.status = "drawing";
  followAddress(store);
  startTable(store);
  startHistogram(store);
  startDetails(store);
  startAxis(store);
  startOverview(store);
  // The CPUs take their height first, so that the threads scroll within what is left.
  new CpuView(store);
  startControls(store, new ThreadView(store));
  // The canvases learn their sizes, and are drawn, in the frame after the first.
  store.watch([], () => requestAnimationFrame(() => (dataset.status = "ready")));
}

decodeTrace(byId("data").textContent ?? "").then(openPage, (error) => {
  fill(
    byId("status"),
    `This file is cut short or damaged, or this browser is too old (${error}).`,
  );
  document.body.dataset.status = "failed";
});
