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
  point(row, time, depth = 0.5) {
    // One call, because each takes long in Firefox.
    return this.page.evaluate(
      ({ row, time, depth, length }) => {
        const view = new URLSearchParams(location.hash.slice(1)).get("view");
        const [from, to] = view?.split("-").map(Number) ?? [0, length];
        const [plot, name] = ["#threads-plot", row].map((part) =>
          document.querySelector(part)?.getBoundingClientRect(),
        );
        if (!plot || !name) throw new Error(`${row} is not there`);
        return [plot.x + ((time - from) / (to - from)) * plot.width, name.y + depth * name.height];
      },
      { row, time, depth, length: this.length },
    );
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
    const text = await this.page.evaluate((selector) => {
      const element = document.querySelector(selector);
      return element instanceof HTMLElement && element.checkVisibility() ? element.innerText : null;
    }, selector);
    return (text ?? assert.fail(`${selector} is hidden`)).replace(/\s+/g, " ").trim();
  }

  /** The tids of the rows in a list. @param {string} list */
  tids(list) {
    return this.page.$$eval(`${list} [data-tid]`, (rows) =>
      rows.map((row) => Number(row.dataset.tid)),
    );
  }

  waitsInHistogram() {
    return this.page.$$eval("#histogram [data-count]", (bars) =>
      bars.reduce((sum, bar) => sum + Number(bar.dataset.count), 0),
    );
  }

  /** The exact figures behind a bar or a table of states. @param {string} selector */
  totals(selector) {
    return this.page.$$eval(`${selector} [data-state]`, (parts) =>
      Object.fromEntries(parts.map(({ dataset }) => [dataset.state, Number(dataset.ns)])),
    );
  }

  /** The 5 by 16 pixels of the canvas around a point, as #rrggbb. @param {string} row @param {number} time */
  async colors(row, time, depth = 0.5) {
    return this.page.evaluate(([x, y]) => {
      const canvas = /** @type {HTMLCanvasElement} */ (document.elementFromPoint(x, y));
      const { left, top } = canvas.getBoundingClientRect();
      const copy = new OffscreenCanvas(5, 16).getContext("2d");
      copy?.drawImage(canvas, Math.round(left - x + 2), Math.round(top - y + 8));
      const view = new DataView(copy?.getImageData(0, 0, 5, 16).data.buffer ?? new ArrayBuffer(0));
      const hex = (/** @type {number} */ at) => view.getUint32(4 * at).toString(16).padStart(8, "0");
      return Array.from({ length: 5 * 16 }, (_, at) => `#${hex(at).slice(0, 6)}`);
    }, await this.point(row, time, depth));
  }

  /** Whether the canvas has a colour of the theme near a point. @param {string} row @param {number} time @param {string} color */
  async shows(row, time, color, depth = 0.5) {
    const wanted = await this.page.evaluate(
      (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim(),
      color,
    );
    return (await this.colors(row, time, depth)).includes(wanted);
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
