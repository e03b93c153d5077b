/* Light or dark: the system's theme, or the other one, which the browser then remembers. */
/** @import { Store } from "./store.js" */

const THEME_KEY = "schedwhy-theme";
const darkScheme = () => matchMedia("(prefers-color-scheme: dark)");
const systemTheme = () => (darkScheme().matches ? "dark" : "light");

/** A page in a sandboxed frame has no storage, and works without. */
function themeStorage() {
  try {
    return localStorage;
  } catch {
    return null;
  }
}

/** @param {Store} store @param {string} theme */
function applyTheme(store, theme) {
  document.documentElement.dataset.theme = theme;
  store.set({ look: store.state.look + 1 });
}

/** @param {Store} store */
export function switchTheme(store) {
  const theme = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
  if (theme === systemTheme()) themeStorage()?.removeItem(THEME_KEY);
  else themeStorage()?.setItem(THEME_KEY, theme);
  applyTheme(store, theme);
}

/** @param {Store} store */
export function startTheme(store) {
  const follow = () => applyTheme(store, themeStorage()?.getItem(THEME_KEY) ?? systemTheme());
  darkScheme().addEventListener("change", follow);
  follow();
}
