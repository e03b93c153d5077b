/* Starts the Chromium and the Firefox that are on PATH, or those that CHROMIUM and FIREFOX name. */
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium, firefox } from "playwright-core";

/** @param {string} variable @param {string[]} names */
function findProgram(variable, ...names) {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const paths = names.flatMap((name) => folders.map((folder) => join(folder, name)));
  const path = process.env[variable] ?? paths.find(existsSync);
  if (!path) throw new Error(`${names[0]} is not on PATH; install it, or set ${variable}`);
  return path;
}

export const launchChromium = () =>
  chromium.launch({
    executablePath: findProgram("CHROMIUM", "chromium", "chromium-browser"),
    args: ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"],
  });

/** An unpatched Firefox, driven by WebDriver BiDi. It prefers dark, so both themes are tested. */
export const launchFirefox = () =>
  firefox.launch({
    channel: "moz-firefox",
    executablePath: findProgram("FIREFOX", "firefox-esr", "firefox"),
    firefoxUserPrefs: {
      "layout.css.prefers-color-scheme.content-override": 0,
      "general.smoothScroll": false,
      "network.dns.disabled": true,
    },
  });
