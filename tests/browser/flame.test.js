// The flame graph of a recording of the `truth` workload.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { after, test } from "node:test";
import { chromium } from "playwright-core";

const schedwhy = resolve(process.env.SCHEDWHY_BUILD ?? "build", "src/schedwhy");
const folder = mkdtempSync(join(tmpdir(), "schedwhy-flame-"));
const file = join(folder, "graph.svg");
const input = "tests/data/truth-v1.swy";
/** @type {{stacks: {user: string[], kernel: string[], time_ns: number}[]}} */
const report = JSON.parse(
  execFileSync(schedwhy, ["stacks", "-i", input, "--json", "--svg", file], { encoding: "utf8" }),
);
const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium",
});

after(async () => {
  await browser.close();
  rmSync(folder, { recursive: true });
});

/** @param {boolean} javaScriptEnabled */
async function open(javaScriptEnabled) {
  const page = await browser.newPage({ javaScriptEnabled, viewport: { width: 1000, height: 600 } });
  page.on("pageerror", assert.ifError);
  await page.goto(`file://${file}`);
  return page;
}

/**
 * @param {import("playwright-core").Page} page
 * @param {string} name
 */
function box(page, name) {
  return page.locator(`#boxes svg:has(text:text-is("${name}")) rect`).first();
}

/**
 * @param {import("playwright-core").Page} page
 * @param {string} name
 */
async function widthShare(page, name) {
  const [part, all] = [await box(page, name).boundingBox(), await box(page, "all").boundingBox()];
  return part && all ? part.width / all.width : 0;
}

/** @param {RegExp} pattern */
function timeShare(pattern) {
  const all = report.stacks.reduce((sum, row) => sum + row.time_ns, 0);
  return report.stacks
    .filter((row) => [...row.user, ...row.kernel].some((frame) => pattern.test(frame)))
    .reduce((sum, row) => sum + row.time_ns / all, 0);
}

test("width is time, even without the script", async () => {
  const page = await open(false);
  assert.ok(Math.abs((await widthShare(page, "__pthread_clockjoin_ex")) - timeShare(/^__pthread_clockjoin_ex$/)) < 0.005);
});

test("a click zooms in, and Escape zooms out", async () => {
  const page = await open(true);
  const before = await widthShare(page, "napper");
  assert.ok(before > 0.05 && before < 0.3);
  await box(page, "napper").hover();
  assert.match((await page.locator("#status").textContent()) ?? "", /s, [\d.]+%: napper$/);
  await box(page, "napper").click();
  assert.ok((await widthShare(page, "napper")) > 0.99);
  assert.equal(await box(page, "__pthread_clockjoin_ex").isVisible(), false);
  await page.keyboard.press("Escape");
  assert.ok(Math.abs((await widthShare(page, "napper")) - before) < 0.005);
});

test("a search counts nested matches once", async () => {
  const page = await open(true);
  await page.keyboard.press("/");
  await page.keyboard.type("futex");
  const found = (await page.locator("#found").textContent()) ?? "";
  assert.ok(found.endsWith(` ${(100 * timeShare(/futex/)).toFixed(1)}%`), found);
  await page.keyboard.type("(");
  assert.equal(await page.locator("#found").textContent(), "No match");
});
