// The flame graph of a recording of the `truth` workload, and of one with too many boxes to draw.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { browserTest, scratchFile } from "./harness.js";
import { recording, schedwhy } from "./traces.js";
/** @import { Page } from "playwright-core" */

/** @param {string} input */
function graphOf(input) {
  const file = scratchFile("svg");
  /** @type {{stacks: {user: string[], kernel: string[], time_ns: number}[]}} */
  const { stacks } = JSON.parse(schedwhy("stacks", "-i", input, "--json", "--svg", file));
  const all = stacks.reduce((sum, row) => sum + row.time_ns, 0);
  const timeShare = (/** @type {RegExp} */ pattern) =>
    stacks
      .filter((row) => [...row.user, ...row.kernel].some((frame) => pattern.test(frame)))
      .reduce((sum, row) => sum + row.time_ns / all, 0);
  return { file, timeShare };
}

const truth = graphOf("tests/data/truth-v1.swy");
const crowded = graphOf(recording("many_stacks", scratchFile("swy")));

/** @param {Page} page @param {string} name */
const box = (page, name) => page.locator(`#boxes svg:has(text:text-is("${name}")) rect`).first();

/** @param {Page} page @param {string} name */
async function widthShare(page, name) {
  const [part, all] = [await box(page, name).boundingBox(), await box(page, "all").boundingBox()];
  return part && all ? part.width / all.width : 0;
}

/** @param {Page} page @param {string} text */
async function search(page, text) {
  await page.keyboard.press("/");
  await page.keyboard.insertText(text);
  return (await page.locator("#found").textContent()) ?? "";
}

/** The middle of the first box of a name, found without a locator's slow walk. @param {Page} page @param {string} name */
const middleOf = (page, name) =>
  page.evaluate((wanted) => {
    const labels = [...document.querySelectorAll("#boxes svg:not(.hidden) text")];
    const rect = labels.find((label) => label.textContent === wanted)?.previousElementSibling;
    const place = rect?.getBoundingClientRect();
    return place && { x: place.x + place.width / 2, y: place.y + place.height / 2 };
  }, name);

browserTest("width is time, even without the script", async (tab) => {
  const plain = readFileSync(truth.file, "utf8").replace(/<script>.*<\/script>/s, "");
  await tab.load(scratchFile("svg", plain));
  const width = await widthShare(tab.page, "__pthread_clockjoin_ex");
  assert.ok(Math.abs(width - truth.timeShare(/^__pthread_clockjoin_ex$/)) < 0.005);
});

browserTest("a click zooms in, and Escape zooms out", async (tab) => {
  const { page } = tab;
  await tab.load(truth.file);
  const before = await widthShare(page, "napper");
  assert.ok(before > 0.05 && before < 0.3);
  await box(page, "napper").hover();
  assert.match((await page.locator("#status").textContent()) ?? "", /s, [\d.]+%: napper$/);
  await box(page, "napper").click();
  assert.ok((await widthShare(page, "napper")) > 0.99);
  assert.equal(await middleOf(page, "__pthread_clockjoin_ex"), undefined);
  await page.keyboard.press("Escape");
  assert.ok(Math.abs((await widthShare(page, "napper")) - before) < 0.005);
});

browserTest("idle waits can be hidden, and a few samples get no share", async (tab) => {
  const { page } = tab;
  const file = scratchFile("svg");
  const input = recording("wall_time", scratchFile("swy"));
  schedwhy("stacks", "--state", "all", "-i", input, "-o", file);
  await tab.load(file);
  assert.equal(await middleOf(page, "await_work"), undefined);
  assert.ok(Math.abs((await widthShare(page, "hot")) - 0.76) < 0.005);
  await box(page, "hot").hover();
  assert.equal(await page.locator("#status").textContent(), "38.0 ms, 76.0%, 38 samples: hot");
  await box(page, "rare").hover();
  assert.equal(await page.locator("#status").textContent(), "2.00 ms, 2 samples: rare");

  await page.getByRole("checkbox").uncheck();
  assert.ok(Math.abs((await widthShare(page, "await_work")) - 0.5) < 0.005);
  const fillOf = (/** @type {string} */ name) =>
    box(page, name).evaluate((rect) => getComputedStyle(rect).fill);
  assert.equal(new Set(await Promise.all(["hot", "save", "await_work"].map(fillOf))).size, 3);
  assert.equal(await search(page, "rare"), "Matched 2.00 ms, 2 samples");
});

browserTest("a search counts nested matches once", async (tab) => {
  await tab.load(truth.file);
  const found = await search(tab.page, "futex");
  assert.ok(found.endsWith(` ${(100 * truth.timeShare(/futex/)).toFixed(1)}%`), found);
  await tab.page.keyboard.type("(");
  assert.equal(await tab.page.locator("#found").textContent(), "No match");
});

browserTest("boxes too narrow to draw are found, and zooming draws them", async (tab) => {
  const { page } = tab;
  await tab.load(crowded.file);
  assert.equal(await middleOf(page, "rare_wait"), undefined);
  const found = await search(page, "_wait");
  assert.ok(found.endsWith(` ${(100 * crowded.timeShare(/_wait/)).toFixed(1)}%`), found);
  assert.ok(crowded.timeShare(/rare_wait/) > 0.05);
  const { x, y } = (await middleOf(page, "group0")) ?? assert.fail("group0 is not drawn");
  await page.mouse.click(x, y);
  assert.ok(await middleOf(page, "rare_wait"));

  await page.evaluate(async () => {
    scrollTo(0, 500);
    for (let frame = 0; frame < 2; frame++) await new Promise(requestAnimationFrame);
  });
  const tops = await page.evaluate(() =>
    ["#controls input", "#status"].map((part) => document.querySelector(part)?.getBoundingClientRect().top),
  );
  assert.equal(await page.evaluate(() => scrollY), 500);
  assert.ok(tops.every((top) => top !== undefined && top > 0 && top < 80), `${tops}`);
});
