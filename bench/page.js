/*
 * Times a timeline page in Chromium without a GPU, and prints the seconds as JSON. A frame is timed
 * from its input until it is painted, which includes up to 1/60 s of waiting for its turn.
 * usage: node page.js PAGE
 */
import { pathToFileURL } from "node:url";
import { launchChromium } from "../tests/browser/browsers.js";

/** Runs in the page. @param {"zoom" | "scroll"} motion */
async function slowFrame(motion) {
  const plot = /** @type {HTMLElement} */ (document.getElementById("threads-plot"));
  const { left, width } = plot.getBoundingClientRect();
  const frames = [];
  for (let frame = 0; frame < 100; frame++) {
    await new Promise(requestAnimationFrame);
    await new Promise((done) => setTimeout(done));
    // In from the whole trace to microseconds, and out again.
    const deltaY = motion === "scroll" ? 700 : frame < 50 ? -80 : 80;
    const start = performance.now();
    const turn = { deltaY, clientX: left + 0.4 * width, shiftKey: motion === "scroll" };
    plot.dispatchEvent(new WheelEvent("wheel", turn));
    await new Promise(requestAnimationFrame);
    await new Promise((done) => setTimeout(done));
    frames.push(performance.now() - start);
  }
  return frames.sort((a, b) => a - b)[94] / 1000;
}

const browser = await launchChromium();
try {
  const page = await browser.newPage({ viewport: { width: 1920, height: 1080 } });
  const start = performance.now();
  await page.goto(pathToFileURL(process.argv[2]).href);
  await page.waitForFunction(() => document.body.dataset.status === "ready");
  const open = (performance.now() - start) / 1000;
  const reduced = await page.locator(".reduced").count();
  const zoom = await page.evaluate(slowFrame, /** @type {const} */ ("zoom"));
  const scroll = await page.evaluate(slowFrame, /** @type {const} */ ("scroll"));
  console.log(JSON.stringify({ open, zoom, scroll, reduced }));
} finally {
  await browser.close();
}
