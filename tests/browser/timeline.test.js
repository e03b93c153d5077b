import assert from "node:assert/strict";
import { readFileSync, statSync } from "node:fs";
import { cpu, track, openPage, statTotals, writePage } from "./driver.js";
import { browserTest, scratchFile } from "./harness.js";
import { MS, SMALL_TRACE, busyTrace, noBpf, schedwhy, statThreads } from "./traces.js";
/** @import { Driver } from "./driver.js" */

const [PRODUCER, CONSUMER, DISK, CHILD, HOG, HELPER] = [101, 102, 103, 104, 200, 201];
const small = writePage("-i", SMALL_TRACE);

/** Checks the bars in sight against `stat`. @param {Driver} ui @param {string[]} args */
async function assertTableIsStat(ui, ...args) {
  const [threads, tids] = [statThreads(...args), await ui.tids("#table")];
  assert.ok(tids.length >= Math.min(5, threads.length));
  for (const row of threads.filter(({ tid }) => tids.includes(tid)))
    assert.deepEqual(await ui.totals(`#table [data-tid="${row.tid}"]`), statTotals(row));
}

/** @param {string} path @returns {number} */
const windowOf = (path) => JSON.parse(schedwhy("stat", "--json", "-i", path)).window_ns;

browserTest("opens on the table, the histogram and both views", async (tab) => {
  const ui = await openPage(tab, small);
  await assertTableIsStat(ui, "-i", SMALL_TRACE);
  assert.match(await ui.text("#quantiles"), /max 30.0 ms/);
  assert.match(await ui.text("#legend"), /running .*preempted .*unknown .*idle .*interrupt/);
  assert.deepEqual(await ui.tids("#threads"), [HOG, HELPER, CONSUMER, PRODUCER, DISK, CHILD]);
  assert.ok(await ui.shows(track(CONSUMER), 25 * MS, "wakeup"));
  assert.ok(await ui.shows(track(CONSUMER), 48 * MS, "running"));
  assert.ok(await ui.shows(track(DISK), 15 * MS, "hatch"));
  assert.ok(await ui.shows(cpu(1), 95 * MS, "idle"));
  assert.ok(await ui.shows(track(CONSUMER), 10 * MS - 1e5, "sleep"));
});

browserTest("hovering gives state, length and CPU", async (tab) => {
  const ui = await openPage(tab, small);
  assert.match(await ui.hover(track(CONSUMER), 45 * MS), /consumer 102 running 10.0 ms .* on CPU 1/);
  assert.match(await ui.hover(track(CONSUMER), 65 * MS), /on CPU 0 Moved here from CPU 1/);
  assert.match(
    await ui.hover(track(DISK), 30 * MS),
    /uninterruptible 22.5 ms .* Woken by interrupt 24 \(nvme0q1\)/,
  );
  assert.match(await ui.hover(cpu(1), 35 * MS), /CPU 1 90.0% busy helper 201 10.0 ms/);
  assert.match(await ui.hover(cpu(0), 44.5 * MS, 0.85), /interrupt 24 \(nvme0q1\) 1.00 ms/);
});

browserTest("wheel, drag, keys and the overview move the view", async (tab) => {
  const ui = await openPage(tab, small);
  await ui.hover(track(CONSUMER), 40 * MS);
  await ui.page.mouse.wheel(0, -200);
  const zoomed = await ui.interval("view");
  const length = zoomed.to - zoomed.from;
  assert.ok(length < 70 * MS);
  assert.ok(
    Math.abs((40 * MS - zoomed.from) / length - 0.4) < 0.01,
    "the pointer's time stays put",
  );
  await ui.drag(track(CONSUMER), 50 * MS, 40 * MS);
  assert.ok(Math.abs((await ui.interval("view")).from - zoomed.from - 10 * MS) < 0.2 * MS);
  await ui.press("0", ...Array(30).fill("w"));
  const deepest = await ui.interval("view");
  assert.ok(deepest.to - deepest.from < 1000);
  await ui.press("d");
  assert.ok((await ui.interval("view")).from > deepest.from);
  await ui.press("0");
  await ui.drag("#overview", 20 * MS, 30 * MS);
  assert.match(await ui.text("#axis-length"), /^(9\.\d\d|10\.\d) ms in view/);
});

browserTest("a click on a wait names the holders, and leads to the waker and back", async (tab) => {
  const ui = await openPage(tab, small);
  await ui.click(track(CONSUMER), 25 * MS);
  assert.match(await ui.text(".holders"), /^hog 200 .*20.0 ms 66.7% helper 201 10.0 ms 33.3%$/);
  assert.ok(await ui.shows(cpu(1), 48 * MS, "running"), "the thread is lit on its CPU");
  assert.ok(await ui.shows(cpu(1), 80 * MS, "faded"));
  await ui.page.click(".waker button");
  await ui.settle();
  assert.match(await ui.text("#details"), /producer 101 .*running 20.0 ms/);
  await ui.page.goBack();
  await ui.settle();
  await ui.click(track(CONSUMER), 52 * MS);
  assert.match(await ui.text(".holders"), /^hog 200 .*CPU 1 5.00 ms .* disk 103 CPU 0 3.00 ms/);
  await ui.click(track(CONSUMER), 5 * MS);
  await ui.press("g");
  await ui.page.goBack();
  await ui.settle();
  assert.match(await ui.text("#details"), /consumer 102 .*asleep 10.0 ms/);
});

browserTest("threads can be filtered, sorted and folded", async (tab) => {
  const ui = await openPage(tab, small);
  await ui.page.click("#table-head >> text=CPU wait");
  await ui.settle();
  assert.deepEqual((await ui.tids("#table")).slice(0, 2), [CONSUMER, CHILD]);
  await ui.page.click("#threads .process >> text=producer");
  await ui.settle();
  assert.deepEqual(await ui.tids("#threads"), [CHILD, HOG, HELPER]);
  await ui.press("/", ..."HELP,103");
  assert.deepEqual((await ui.tids("#threads")).sort(), [DISK, HELPER]);
  assert.equal(await ui.text("#listed"), "2 of 6 threads");
  await ui.press("Enter", "/", ..."nobody");
  assert.match(await ui.text("#threads"), /No thread matches/);
});

browserTest("the worst stalls come in order, and the address restores the view", async (tab) => {
  const ui = await openPage(tab, small);
  await ui.press("n", "n", "n", "p");
  assert.match(await ui.text("#stall-rank"), /Stall 2 of/);
  const [view, details] = [await ui.interval("view"), await ui.text("#details")];
  assert.match(details, /child 104 .*woken, waiting 10.0 ms/);
  await ui.page.reload();
  await ui.page.waitForSelector("body[data-status=ready]");
  assert.deepEqual([await ui.interval("view"), await ui.text("#details")], [view, details]);
});

browserTest("a fragment that makes no sense is ignored", async (tab) => {
  const fragment = "#view=9-1&range=x&thread=7-7&at=-1&sort=constructor&%";
  const ui = await openPage(tab, small, { fragment });
  assert.equal(await ui.text("#axis-length"), "100 ms in view");
});

browserTest("the theme follows the system and the switch", async (tab) => {
  const ui = await openPage(tab, small);
  const background = () =>
    ui.page.evaluate(() => getComputedStyle(document.documentElement).colorScheme);
  assert.equal(await background(), tab.theme);
  await ui.press("t");
  assert.notEqual(await background(), tab.theme);
  assert.ok(await ui.shows(track(CONSUMER), 90 * MS, "sleep"));
  await openPage(tab, small);
  assert.notEqual(await background(), tab.theme, "the choice outlasts the page");
  await ui.press("t");
  assert.equal(await background(), tab.theme);
});

browserTest("a dragged range equals stat --from --to", async (tab) => {
  const trace = scratchFile("txt", busyTrace({ threads: 8, switches: 20000, stallUs: 10 }));
  const length = windowOf(trace);
  const ui = await openPage(tab, writePage("-i", trace), { length });
  await ui.drag("#axis", 0.13 * length, 0.71 * length);
  const options = (await ui.text("#details code")).split(" ");
  await assertTableIsStat(ui, "-i", trace, ...options);
  /** @type {Record<string, number>} */
  const sum = {};
  for (const row of statThreads("-i", trace, ...options))
    for (const [state, ns] of Object.entries(statTotals(row))) sum[state] = (sum[state] ?? 0) + ns;
  assert.deepEqual(await ui.totals("#details table:nth-of-type(1)"), sum);
  assert.equal((await ui.totals("#details table:nth-of-type(2)")).busy, sum.running);
  const { all } = JSON.parse(schedwhy("latency", "--json", "-i", trace, ...options));
  assert.equal(await ui.waitsInHistogram(), all.count);
  const order = statThreads("-i", trace, ...options).map(({ tid }) => tid);
  assert.deepEqual(await ui.tids("#threads"), order);
});

browserTest("a page of a window keeps the times of the trace", async (tab) => {
  const window = ["-i", SMALL_TRACE, "--from", "15ms", "--to", "52ms"];
  const ui = await openPage(tab, writePage(...window), { fragment: `#thread=102&at=${45 * MS}` });
  await assertTableIsStat(ui, ...window);
  assert.match(await ui.text("#details"), /running 10.0 ms from 40.0 ms/);
  // The producer's wakeup comes after the window, and the consumer's came before it.
  for (const tip of [
    await ui.hover(track(PRODUCER), 30 * MS),
    await ui.hover(track(CONSUMER), 30 * MS),
  ]) {
    assert.match(tip, /may be longer/);
    assert.doesNotMatch(tip, /Woken by/);
  }
});

browserTest("past its size a page keeps its totals and its stalls", async (tab) => {
  const trace = scratchFile("txt", busyTrace({ threads: 8, switches: 100000, stallUs: 3000 }));
  const path = writePage("-i", trace, "--max-size", "256K");
  const ui = await openPage(tab, path, { length: windowOf(trace) });
  assert.ok(statSync(path).size < 256 * 1024);
  assert.match(await ui.text(".reduced"), /merged.*--from and --to/);
  await assertTableIsStat(ui, "-i", trace);
  const longest = Math.max(...statThreads("-i", trace).map((row) => row.max_delay_ns));
  assert.equal(
    await ui.page.locator(".stalls [data-ns]").first().getAttribute("data-ns"),
    `${longest}`,
  );
  await ui.drag("#axis", 0.3 * ui.length, 0.6 * ui.length);
  assert.match(await ui.text("#details"), /running ≈/);
  assert.match(await ui.text("#histogram-count"), /not merged/);
  await ui.press("/", ..."w1000", "Enter", "n");
  assert.match(await ui.text("#details"), /w1000 .*woken, waiting 3.00 ms/);
  assert.doesNotMatch(await ui.text(".holders"), /merged/);
  const { from: at } = await ui.interval("at");
  await ui.press("Escape", "Escape", "0");
  assert.ok(await ui.shows(track(1000), at, "stall", 0.1), "a stall far under a pixel is marked");
  assert.ok(await ui.shows(track(1000), at, "wakeup", 0.8), "and drawn");
});

browserTest("names stay text", async (tab) => {
  const text = readFileSync(SMALL_TRACE, "latin1")
    .replaceAll("consumer", "</script><img>")
    .replaceAll("helper", "\x1b[31m\xff<!--");
  const ui = await openPage(
    tab,
    writePage("-i", scratchFile("<img>.txt", Buffer.from(text, "latin1"))),
  );
  assert.equal(await ui.text(track(CONSUMER)), "</script><img> 102");
  await ui.click(track(CONSUMER), 25 * MS);
  assert.ok((await ui.text(".holders")).includes("\\x1b[31m\\xff<!-- 201"));
  assert.equal(await ui.page.locator("img").count(), 0);
});

browserTest("threads outside the selection are still named as holders and wakers", async (tab) => {
  const ui = await openPage(tab, writePage("-i", SMALL_TRACE, "-t", `${CONSUMER}`));
  assert.deepEqual(await ui.tids("#threads"), [CONSUMER]);
  assert.ok(await ui.shows(cpu(1), 80 * MS, "bystander"));
  await ui.click(track(CONSUMER), 25 * MS);
  await ui.press("g");
  assert.match(await ui.text("#details"), /producer 101 .*On CPU 0/);
});

browserTest("a live block shows its reason and its stack", async (tab) => {
  const recording = scratchFile("swy");
  schedwhy("record", "--stacks", "-o", recording, "--", "sleep", "0.5");
  const ui = await openPage(tab, writePage("-i", recording));
  const [{ tid, wall_ns }] = statThreads("-i", recording);
  await ui.page.goto(`${ui.page.url().split("#")[0]}#thread=${tid}&at=${wall_ns - 250 * MS}`);
  await ui.settle();
  assert.match(await ui.text("#details"), /asleep: timed sleep/);
  assert.match(await ui.text(".stack"), /nanosleep/);
}, { skip: noBpf() });

browserTest("an empty selection and a damaged file say so", async (tab) => {
  const empty = await openPage(tab, writePage("-i", SMALL_TRACE, "-n", "nobody"));
  assert.match(await empty.text("#status"), /Nothing to draw/);
  const cut = await openPage(tab, scratchFile("html", readFileSync(small).subarray(0, -200)));
  assert.match(await cut.text("#status"), /cut short or damaged/);
});
