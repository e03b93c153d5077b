/* Runs each test in both browsers at once. A test fails on any console message, error or request. */
import assert from "node:assert/strict";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { launchChromium, launchFirefox } from "./browsers.js";

const scratch = mkdtempSync(join(tmpdir(), "schedwhy-browser-"));
let files = 0;

/** @param {string} extension @param {string | Buffer} content */
export function scratchFile(extension, content = "") {
  const path = join(scratch, `${files++}.${extension}`);
  writeFileSync(path, content);
  return path;
}

/** One browser's only tab, which the tests share because a new one takes a second. */
export class Tab {
  /** @type {string[]} */ trouble = [];

  /** @param {string} name @param {"light" | "dark"} theme the system's @param {import("playwright-core").Page} page */
  constructor(name, theme, page) {
    this.name = name;
    this.theme = theme;
    this.page = page;
    page.on("console", (message) => this.trouble.push(message.text()));
    page.on("pageerror", (error) => this.trouble.push(`${error.stack}`));
    page.on("request", (request) => {
      const url = request.url();
      if (!url.startsWith(pathToFileURL(scratch).href) && url !== "data:,") this.trouble.push(url);
    });
  }

  /** Loads a file afresh. @param {string} path */
  async load(path, fragment = "") {
    await this.page.goto(`${pathToFileURL(path).href}?${files++}${fragment}`);
  }
}

const browsers = await Promise.all([launchChromium(), launchFirefox()]);
const [chromium, firefox] = await Promise.all(
  browsers.map((browser) => browser.newPage({ viewport: { width: 1400, height: 900 } })),
);
const tabs = [new Tab("Chromium", "light", chromium), new Tab("Firefox", "dark", firefox)];

after(async () => {
  await Promise.all(browsers.map((browser) => browser.close()));
  rmSync(scratch, { recursive: true });
});

/** @param {string} name @param {(tab: Tab) => Promise<void>} body @param {{skip?: string | false}} options */
export function browserTest(name, body, options = {}) {
  const run = async (/** @type {Tab} */ tab) => {
    tab.trouble = [];
    await body(tab);
    assert.deepEqual(tab.trouble, []);
  };
  test(name, { ...options, concurrency: tabs.length }, async (t) => {
    await Promise.all(tabs.map((tab) => t.test(tab.name, () => run(tab))));
  });
}
