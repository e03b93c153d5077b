/* Uses a timeline page as a person would: by pointer and keys, reading only what it shows. */
import assert from "node:assert/strict";
import { scratchFile } from "./harness.js";
import { schedwhy } from "./traces.js";

/** @param {string[]} args those of `timeline` */
export function writePage(...args) {
  const path = scratchFile("html");
  schedwhy("timeline", "-o", path, ...args);
  return path;
}

export class Driver {
  /** @param {import("playwright-core").Page} page @param {number} length of the trace */
  constructor(page, length) {
    this.page = page;
    this.length = length;
  }

  /** Waits until the page has drawn, and has written its address. */
  settle() {
    return this.page.evaluate(async () => {
      for (let frame = 0; frame < 3; frame++) await new Promise(requestAnimationFrame);
      await new Promise((done) => setTimeout(done, 160));
    });
  }

  /** An interval of the fragment, or else the whole trace. @param {string} key */
  async interval(key) {
    await this.settle();
    return this.#interval(key);
  }

  /** @param {string} key */
  async #interval(key) {
    const hash = await this.page.evaluate(() => location.hash.slice(1));
    const [from, to] = new URLSearchParams(hash).get(key)?.split("-").map(Number) ?? [
      0,
      this.length,
    ];
    return { from, to };
  }

  /** @param {string} selector */
  async box(selector) {
    return (
      (await this.page.locator(selector).boundingBox()) ?? assert.fail(`${selector} is hidden`)
    );
  }

  /** Where a time is in a row. @param {string} row a selector @param {number} time @returns {Promise<[number, number]>} */
  async point(row, time, depth = 0.5) {
    const { from, to } = await this.#interval("view");
    const [plot, name] = [await this.box("#threads-plot"), await this.box(row)];
    return [plot.x + ((time - from) / (to - from)) * plot.width, name.y + depth * name.height];
  }

  /** @param {string} row @param {number} time */
  async click(row, time) {
    await this.page.mouse.click(...(await this.point(row, time)));
    await this.settle();
  }

  /** The tooltip. @param {string} row @param {number} time */
  async hover(row, time, depth = 0.5) {
    await this.page.mouse.move(...(await this.point(row, time, depth)));
    return this.text("#tooltip");
  }

  /** @param {string} row @param {number} from @param {number} to */
  async drag(row, from, to) {
    const [start, end] = [await this.point(row, from), await this.point(row, to)];
    await this.page.mouse.move(...start);
    await this.page.mouse.down();
    await this.page.mouse.move(...end, { steps: 3 });
    await this.page.mouse.up();
    await this.settle();
  }

  /** @param {string[]} keys */
  async press(...keys) {
    for (const key of keys) await this.page.keyboard.press(key);
    await this.settle();
  }

  /** @param {string} selector */
  async text(selector) {
    return (await this.page.locator(selector).innerText()).replace(/\s+/g, " ").trim();
  }

  /** The tids of the rows in a list. @param {string} list */
  tids(list) {
    return this.page.$$eval(`${list} [data-tid]`, (rows) =>
      rows.map((row) => Number(row.dataset.tid)),
    );
  }

  /** The exact figures behind a bar or a table of states. @param {string} selector */
  totals(selector) {
    return this.page.$$eval(`${selector} [data-state]`, (parts) =>
      Object.fromEntries(parts.map(({ dataset }) => [dataset.state, Number(dataset.ns)])),
    );
  }

  /** Whether the canvas has a colour of the theme near a point. @param {string} row @param {number} time @param {string} color */
  async shows(row, time, color, depth = 0.5) {
    return this.page.evaluate(
      ([[x, y], name]) => {
        const canvas = /** @type {HTMLCanvasElement} */ (document.elementFromPoint(x, y));
        const { left, top } = canvas.getBoundingClientRect();
        const copy = new OffscreenCanvas(5, 16).getContext("2d");
        copy?.drawImage(canvas, Math.round(left - x + 2), Math.round(top - y + 8));
        const data = copy?.getImageData(0, 0, 5, 16).data ?? [];
        const wanted = parseInt(
          getComputedStyle(canvas).getPropertyValue(`--${name}`).trim().slice(1),
          16,
        );
        return data.some(
          (red, at) => at % 4 === 0 && (red << 16) + (data[at + 1] << 8) + data[at + 2] === wanted,
        );
      },
      /** @type {const} */ ([await this.point(row, time, depth), color]),
    );
  }
}

/** @param {import("./harness.js").Tab} tab @param {string} path */
export async function openPage(tab, path, { length = 1e8, fragment = "" } = {}) {
  await tab.load(path, fragment);
  await tab.page.waitForSelector("body:not([data-status=loading], [data-status=drawing])");
  return new Driver(tab.page, length);
}

/** @param {number} tid */
export const track = (tid) => `#threads [data-tid="${tid}"]`;
/** @param {number} number */
export const cpu = (number) => `#cpus [data-cpu="${number}"]`;

/** A row of `stat --json` in the shape of Driver.totals. @param {Record<string, number>} row */
export function statTotals(row) {
  const states = "unknown running wakeup preempted throttled sleep uninterruptible iowait stopped";
  return Object.fromEntries(
    states.split(" ").flatMap((state) => (row[`${state}_ns`] ? [[state, row[`${state}_ns`]]] : [])),
  );
}
