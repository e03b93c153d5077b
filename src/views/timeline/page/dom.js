/* Builds elements. Strings only ever become text nodes and attribute values. */

/** @typedef {Node | string | null | false} Child */

/** @param {Child[]} children */
const present = (children) => children.filter((child) => child !== null && child !== false);

/**
 * @param {string} tag with any classes: "span.name.dim"
 * @param {Record<string, string | number | (() => void)>} attributes a function listens for events
 * @param {Child[]} children
 */
export function el(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  if (classes.length) element.className = classes.join(" ");
  for (const [key, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(key, value);
    else element.setAttribute(key, String(value));
  }
  element.append(...present(children));
  return element;
}

/** @param {Element} parent @param {Child[]} children */
export const fill = (parent, ...children) => parent.replaceChildren(...present(children));

/** An element of timeline.html. @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} id */
export const inputById = (id) => /** @type {HTMLInputElement} */ (byId(id));

/** @param {string} key a state's */
export const swatch = (key) => el(`i.swatch.${key}`);

/** @param {number} value @param {number} low @param {number} high */
export const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

/**
 * Keeps elements only for the rows of a long list that can be seen.
 * @template Row
 */
export class LongList {
  /** @type {Row[]} */ rows = [];
  rowHeight = 20;
  /** @type {Map<number, HTMLElement>} */ #shown = new Map();

  /** @param {HTMLElement} scroller @param {(row: Row) => HTMLElement} build */
  constructor(scroller, build) {
    this.scroller = scroller;
    this.build = build;
    this.body = scroller.appendChild(el("div.long", { role: "rowgroup" }));
    scroller.addEventListener("scroll", () => this.#refresh());
    new ResizeObserver(() => this.#refresh()).observe(scroller);
  }

  /** @param {Row[]} rows @param {number} rowHeight */
  show(rows, rowHeight) {
    this.rows = rows;
    this.rowHeight = rowHeight;
    this.body.style.height = `${rows.length * rowHeight}px`;
    this.body.replaceChildren();
    this.#shown.clear();
    this.#refresh();
  }

  /** The first row in sight, and the one after the last. */
  visible() {
    const { scrollTop, clientHeight } = this.scroller;
    const end = Math.ceil((scrollTop + clientHeight) / this.rowHeight);
    return [Math.floor(scrollTop / this.rowHeight), Math.min(end, this.rows.length)];
  }

  /** Scrolls a row to the middle, unless it is in sight. @param {number} index */
  reveal(index) {
    const { scrollTop, clientHeight } = this.scroller;
    const top = index * this.rowHeight;
    if (index >= 0 && (top < scrollTop || top + this.rowHeight > scrollTop + clientHeight))
      this.scroller.scrollTop = top - (clientHeight - this.rowHeight) / 2;
  }

  #refresh() {
    const [first, end] = this.visible();
    for (const [index, element] of this.#shown) {
      if (index >= first && index < end) continue;
      element.remove();
      this.#shown.delete(index);
    }
    for (let index = end - 1; index >= first; index--) {
      if (this.#shown.has(index)) continue;
      const element = this.build(this.rows[index]);
      element.style.top = `${index * this.rowHeight}px`;
      element.style.height = `${this.rowHeight}px`;
      this.body.insertBefore(element, this.#shown.get(index + 1) ?? null);
      this.#shown.set(index, element);
    }
  }
}
