/* The page's keys, fields, address and history, its CPU panel, spans, samples and locks. */
import assert from "node:assert/strict";
import { cpu, openPage, track, writePage } from "./driver.js";
import { browserTest, scratchFile } from "./harness.js";
import { MS, SMALL_TRACE, busyTrace, recording, schedwhy } from "./traces.js";

const [CONSUMER, DISK, CHILD] = [102, 103, 104];
const small = writePage("-i", SMALL_TRACE);
const pageOf = (/** @type {string} */ name) => writePage("-i", recording(name, scratchFile("swy")));
const [turns, wanderer] = ["turns", "wanderer"].map(pageOf);

browserTest("the filter takes a track's label, and Escape undoes it", async (tab) => {
  const ui = await openPage(tab, small);
  await ui.press("/");
  await ui.page.keyboard.insertText("consumer\u00a0102 , disk 9");
  await ui.settle();
  assert.deepEqual(await ui.tids("#threads"), [CONSUMER]);
  await ui.press("Escape");
  assert.equal(await ui.text("#listed"), "6 threads");
  assert.equal(await ui.page.inputValue("#filter"), "");
});

browserTest("keys are commands after a choice of order", async (tab) => {
  const ui = await openPage(tab, small);
  await ui.page.focus("#sort");
  await ui.press("ArrowDown", "n", "t", "t", "w");
  assert.equal(await ui.page.inputValue("#sort"), "running");
  assert.match(await ui.text("#stall-rank"), /Stall 1 of/);
});

browserTest("Back undoes a jump, and a click keeps the range", async (tab) => {
  const ui = await openPage(tab, small, { fragment: `#range=${10 * MS}-${59 * MS}` });
  assert.equal(await ui.text("#listed"), "5 of 6 threads in the range");
  assert.equal((await ui.tids("#threads")).at(-1), CHILD);
  await ui.page.click(".stalls tr:nth-child(2) button");
  await ui.settle();
  // This wait is 5 ms on one CPU's queue and 3 ms on another's.
  assert.match(await ui.text("#details .headline"), /^waiting for a CPU 8.00 ms$/);
  await ui.page.goBack();
  assert.deepEqual(await ui.interval("view"), { from: 0, to: 100 * MS });
  await ui.click(track(CHILD), 5 * MS);
  await ui.click("#axis", 80 * MS);
  assert.match(await ui.text("#details"), /Range of 49.0 ms/);
  await ui.click(track(DISK), 30 * MS);
  assert.match(await ui.text("#details"), /uninterruptible 22.5 ms/);
  await ui.press("Escape");
  assert.match(await ui.text("#details"), /Range of 49.0 ms/);
});

browserTest("keys select blocks, migrations and ranges", async (tab) => {
  const ui = await openPage(tab, small);
  await ui.press("m");
  assert.match(await ui.text("#details"), /consumer 102 .*running 12.0 ms .*Moved here from CPU 1/);
  await ui.press("b");
  assert.match(await ui.text("#details"), /asleep 30.0 ms/);
  await ui.press("Shift+B", ".", "[", ".", ".", "]");
  assert.deepEqual(await ui.interval("range"), { from: 10 * MS, to: 58 * MS });
  await ui.press(",", "r");
  assert.deepEqual(await ui.interval("range"), { from: 40 * MS, to: 50 * MS });
});

const throng = writePage(
  "-i",
  scratchFile("txt", busyTrace({ threads: 1000, switches: 12000, stallUs: 10 })),
);

browserTest("many threads scroll, and the address keeps the place", async (tab) => {
  const ui = await openPage(tab, throng, { fragment: "#sort=tid&thread=1001" });
  await ui.page.hover(track(1001));
  // A turn of the wheel is lost if it reaches the compositor before the list does.
  for (let turn = 0; turn < 100 && !(await ui.page.isVisible(track(1999))); turn++) {
    await ui.page.mouse.wheel(0, 1e6);
    await ui.page.waitForTimeout(100);
  }
  await ui.settle();
  assert.ok((await ui.tids("#threads")).length < 50);
  await openPage(tab, throng, { fragment: await ui.page.evaluate(() => location.hash) });
  await ui.settle();
  assert.ok((await ui.tids("#threads")).includes(1999));
});

browserTest("threads that take turns on a CPU look different at any zoom", async (tab) => {
  const ui = await openPage(tab, turns);
  assert.ok(await ui.shows(cpu(0), 50 * MS, "switches", 0.2));
  await openPage(tab, turns, { fragment: `#view=${MS}-${2 * MS}` });
  assert.notEqual((await ui.colors(cpu(0), 1.09 * MS))[40], (await ui.colors(cpu(0), 1.19 * MS))[40]);
});

browserTest("48 CPUs all show, can be enlarged, and are as busy as the view", async (tab) => {
  const ui = await openPage(tab, wanderer);
  const [last, pane] = [await ui.box(cpu(47)), await ui.box("#cpus")];
  assert.ok(last.y + last.height <= pane.y + pane.height + 1);
  assert.equal(await ui.text(cpu(0)), "CPU 0 90.0% busy");
  const splitter = await ui.box("#splitter");
  await ui.page.mouse.move(splitter.x + 300, splitter.y + 3);
  await ui.page.mouse.down();
  await ui.page.mouse.move(splitter.x + 300, splitter.y - 150, { steps: 2 });
  await ui.page.mouse.up();
  await ui.press("w", "w");
  assert.ok((await ui.box(cpu(47))).height > last.height);
  assert.equal(await ui.text(cpu(0)), "CPU 0 100% busy");
});

browserTest("every diamond tells its move, and the captions stay apart", async (tab) => {
  const ui = await openPage(tab, wanderer, { fragment: "#filter=wanderer" });
  for (let from = 0; from < 7; from++) {
    const tip = await ui.hover(track(10), (18.8 + 10 * from) * MS, 0.15);
    assert.match(tip, new RegExp(`Moved here from CPU ${from}`));
  }
  await ui.page.addStyleTag({ content: "#quantiles { font-size: 13px }" });
  const [a, b, c] = await ui.page.$$eval("#quantiles span", (spans) =>
    spans.map((span) => span.getBoundingClientRect().toJSON()),
  );
  for (const [left, right] of [[a, b], [b, c]])
    assert.ok(right.top >= left.bottom || right.left - left.right >= 6);
});

const requests = pageOf("requests");

browserTest("the slowest span is listed, and leads to its delays and functions", async (tab) => {
  const ui = await openPage(tab, requests);
  assert.ok(await ui.shows("#threads .spans", 50 * MS, "span"));
  assert.match(await ui.text(".slowest"), /^<b>request at .* 80.0 ms lookup at .* 70.0 ms <b>request/);
  await ui.page.click(".slowest button");
  await ui.settle();
  assert.deepEqual(await ui.totals("#details .totals"), { running: 9_999_000, sleep: 70_004_000 });
  assert.match(await ui.text(".delays"), /^socket at .* 70.0 ms$/);
  assert.match(await ui.text(".functions"), /^self total parse 6 6 read 2 2 (serve|main) 0 8/);
  await openPage(tab, requests, { fragment: `#range=0-${100 * MS}` });
  assert.match(await ui.text("#details"), /24 samples self total parse 75.0% 75.0% read 25.0%/);
  await ui.click(track(10), 95 * MS);
  assert.match(await ui.text("#details"), /running 10.0 ms .* 8 samples/);
});

const lock = recording("lock", scratchFile("swy"));
const lockPage = writePage("-i", lock);
const diagnosis = JSON.parse(schedwhy("explain", "--json", "-i", lock));

browserTest("a block names its lock and holder, and the findings are explain's", async (tab) => {
  const ui = await openPage(tab, lockPage);
  const held = /mutex cache_mu\\x1b<i>,? held by refresher 20 for 75% of/i;
  assert.match(await ui.hover(track(10), 50 * MS), held);
  assert.match(schedwhy("timeline", "-i", lock).replace(/\s+/g, " "), held);
  await ui.click(track(10), 50 * MS);
  await ui.page.click(".holder button");
  await ui.settle();
  assert.match(await ui.text("#details"), /refresher 20 .*running/);
  assert.equal(diagnosis.findings[0].kind, "lock_contention");
  assert.deepEqual(
    await ui.page.$$eval(".finding span", (spans) => spans.map((span) => span.textContent)),
    diagnosis.findings.map((/** @type {{text: string}} */ { text }) => text),
  );
  await ui.page.click(".finding a");
  await ui.settle();
  assert.equal(await ui.page.inputValue("#filter"), "10,30,20");
});
