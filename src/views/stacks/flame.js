// Zoom and search for the flame graph. The boxes are already drawn, callers before what they call.
"use strict";

(() => {
  const SVG = "http://www.w3.org/2000/svg";
  const HTML = "http://www.w3.org/1999/xhtml";
  const LEAST_LABEL_PIXELS = 22;

  /**
   * @typedef {object} Box
   * @property {SVGSVGElement} element
   * @property {string} name
   * @property {number} start in nanoseconds from the left edge
   * @property {number} ns
   * @property {number} y
   */

  const area = /** @type {SVGSVGElement} */ (document.querySelector("#boxes"));
  const status = /** @type {SVGTextElement} */ (document.querySelector("#status"));
  const legend = [...status.childNodes];

  /** @type {Box[]} */
  const boxes = [...area.querySelectorAll("svg")].map((element) => ({
    element,
    name: element.querySelector("text")?.textContent ?? "",
    start: Number(element.dataset.start),
    ns: Number(element.dataset.ns),
    y: Number(element.getAttribute("y")),
  }));
  const boxOf = new Map(boxes.map((box) => [/** @type {Element} */ (box.element), box]));
  const root = boxes[0];
  let focus = root;

  /**
   * @param {string} namespace
   * @param {string} tag
   * @param {Element} parent
   * @param {Record<string, string>} attributes
   */
  function add(namespace, tag, parent, attributes) {
    const element = document.createElementNS(namespace, tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    return parent.appendChild(element);
  }

  const page = document.documentElement;
  const holder = add(SVG, "foreignObject", page, { x: "60%", y: "8", width: "39%", height: "30" });
  const controls = add(HTML, "div", holder, { id: "controls" });
  const reset = /** @type {HTMLButtonElement} */ (add(HTML, "button", controls, {}));
  const input = /** @type {HTMLInputElement} */ (
    add(HTML, "input", controls, { placeholder: "Search (/)", "aria-label": "Search frames" })
  );
  const found = add(SVG, "text", page, { id: "found", x: "99%", y: "52", "text-anchor": "end" });
  reset.textContent = "Reset zoom (Esc)";

  /** @param {number} ns */
  function describe(ns) {
    const unit = Math.max(0, Math.min(3, Math.floor(Math.log10(ns) / 3)));
    const value = ns / 1000 ** unit;
    const digits = unit === 0 || value >= 100 ? 0 : value >= 10 ? 1 : 2;
    const share = root.ns ? (100 * ns) / root.ns : 0;
    return `${value.toFixed(digits)} ${["ns", "µs", "ms", "s"][unit]}, ${share.toFixed(1)}%`;
  }

  /** @param {Box} target */
  function zoom(target) {
    const pixels = area.width.baseVal.value;
    focus = target;
    reset.disabled = focus === root;
    for (const { element, start, ns, y } of boxes) {
      const overlaps = start < focus.start + focus.ns && start + ns > focus.start;
      const isCaller = y < focus.y;
      const width = isCaller ? 1 : ns / focus.ns;
      element.classList.toggle("hidden", !overlaps);
      if (!overlaps) continue;
      element.classList.toggle("caller", isCaller);
      element.classList.toggle("narrow", width * pixels < LEAST_LABEL_PIXELS);
      element.setAttribute("x", `${isCaller ? 0 : (100 * (start - focus.start)) / focus.ns}%`);
      element.setAttribute("width", `${100 * width}%`);
    }
  }

  /**
   * A name matches if it holds the text, or the regular expression that the text may be.
   * @param {string} text
   * @returns {(name: string) => boolean}
   */
  function matcher(text) {
    /** @param {string} name */
    const holds = (name) => name.toLowerCase().includes(text.toLowerCase());
    try {
      const pattern = new RegExp(text, "i");
      return (name) => holds(name) || (!text.startsWith("[") && pattern.test(name));
    } catch {
      return holds;
    }
  }

  function search() {
    const matches = matcher(input.value);
    let ns = 0;
    let counted = 0; // the right edge of the last match, under which nothing counts again
    for (const box of boxes) {
      const match = input.value !== "" && box !== root && matches(box.name);
      box.element.classList.toggle("match", match);
      if (match && box.start >= counted) {
        ns += box.ns;
        counted = box.start + box.ns;
      }
    }
    found.textContent = ns ? `Matched ${describe(ns)}` : input.value && "No match";
  }

  /** @param {Event} event */
  function boxAt(event) {
    const element = /** @type {Element} */ (event.target).closest("svg");
    return element ? boxOf.get(element) : undefined;
  }

  area.addEventListener("click", (event) => zoom(boxAt(event) ?? focus));
  area.addEventListener("mouseover", (event) => {
    const box = boxAt(event);
    if (box) status.textContent = `${describe(box.ns)}: ${box.name}`;
  });
  area.addEventListener("mouseleave", () => status.replaceChildren(...legend));
  reset.addEventListener("click", () => zoom(root));
  input.addEventListener("input", search);
  window.addEventListener("resize", () => zoom(focus));
  window.addEventListener("keydown", (event) => {
    const typing = event.target === input;
    if (event.key === "Escape" && typing) {
      input.value = "";
      input.blur();
      search();
    } else if (event.key === "Escape") {
      zoom(root);
    } else if (event.key === "/" && !typing) {
      event.preventDefault();
      input.focus();
    }
  });
  zoom(root);
})();
