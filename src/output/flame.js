// Zoom and search for the flame graph. The wider boxes are already drawn, callers before what they
// call. The narrowest are only described: see print_undrawn in flame_svg.c.
"use strict";

(() => {
  const SVG = "http://www.w3.org/2000/svg";
  const HTML = "http://www.w3.org/1999/xhtml";
  const LEAST_LABEL_PIXELS = 22;
  const LEAST_BOX_PIXELS = 1;
  const SAMPLES_FOR_A_SHARE = 20;

  /**
   * @typedef {object} Box
   * @property {Element} [element] missing until the box is wide enough to draw
   * @property {string} look its classes
   * @property {string} name
   * @property {number} [samples] missing for a box that was not drawn at first
   * @property {number} start in nanoseconds from the left edge
   * @property {number} ns
   * @property {number} y
   */

  const area = /** @type {SVGSVGElement} */ (document.querySelector("#boxes"));
  const status = /** @type {SVGTextElement} */ (document.querySelector("#status"));
  const legend = [...status.childNodes];

  const labels = [...document.querySelectorAll("#labels text")].map((label) => ({
    name: label.textContent ?? "",
    look: label.getAttribute("class") ?? "",
  }));
  const drawn = [...area.querySelectorAll("svg")];
  const rowHeight = drawn[0].height.baseVal.value + 1;

  /** @type {Box[]} */
  const boxes = [];
  /** @type {Map<Element, Box>} */
  const boxOf = new Map();

  /** @typedef {[label: number, ns: number, ...children: unknown[]]} Undrawn */

  /** @param {unknown[]} siblings @param {number} start @param {number} y */
  function readUndrawn(siblings, start, y) {
    for (const [label, ns, ...children] of /** @type {Undrawn[]} */ (siblings)) {
      const { name, look } = labels[label];
      boxes.push({ element: undefined, name, look, start, ns, y });
      readUndrawn(children, start, y + rowHeight);
      start += ns;
    }
  }

  for (const element of drawn) {
    const { start, ns, samples = 0, undrawn = "[0]" } = element.dataset;
    const name = element.querySelector("text")?.textContent ?? "";
    const y = Number(element.getAttribute("y"));
    const look = element.getAttribute("class") ?? "";
    const box = { element, name, look, start: +(start ?? 0), ns: +(ns ?? 0), samples: +samples, y };
    const [first, ...children] = JSON.parse(undrawn);
    boxes.push(box);
    boxOf.set(element, box);
    readUndrawn(children, first, y + rowHeight);
  }
  // From left to right, and callers first, as a search needs them.
  boxes.sort((a, b) => a.start - b.start || a.y - b.y);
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
  const top = area.y.baseVal.value;
  // The heading, the status line and the controls stay in sight, over the boxes.
  const header = add(SVG, "g", page, {});
  add(SVG, "rect", header, { id: "backdrop", width: "100%", height: `${top - 2}` });
  const texts = [...page.children].filter((child) => child instanceof SVGTextElement);
  const notes = texts.filter((text) => Number(text.getAttribute("y")) > top);
  header.append(...texts.filter((text) => !notes.includes(text)));
  const holder = add(SVG, "foreignObject", header, { y: "6", width: "99%", height: "28" });
  const controls = add(HTML, "div", holder, { id: "controls" });
  const found = add(HTML, "output", controls, { id: "found" });
  const reset = /** @type {HTMLButtonElement} */ (add(HTML, "button", controls, {}));
  const input = /** @type {HTMLInputElement} */ (
    add(HTML, "input", controls, { placeholder: "Search (/)", "aria-label": "Search frames" })
  );
  reset.textContent = "Reset zoom (Esc)";

  const idle = boxes.find((box) => box.look.startsWith("i"));
  if (idle?.start) {
    const label = add(HTML, "label", controls, {});
    const hide = /** @type {HTMLInputElement} */ (add(HTML, "input", label, { type: "checkbox" }));
    const showIdle = () => {
      root.ns = idle.start + (hide.checked ? 0 : idle.ns);
      zoom(root);
    };
    label.append(" Hide idle waits");
    controls.prepend(label);
    hide.checked = true;
    hide.addEventListener("change", showIdle);
    root.ns = idle.start;
  }

  /**
   * Running time that rests on a handful of samples gets no percentage.
   * @param {{ns: number, samples?: number}} box
   * @param {boolean} running
   */
  function describe({ ns, samples }, running) {
    const unit = Math.max(0, Math.min(3, Math.floor(Math.log10(ns) / 3)));
    const value = ns / 1000 ** unit;
    const digits = unit === 0 || value >= 100 ? 0 : value >= 10 ? 1 : 2;
    const share = root.ns ? (100 * ns) / root.ns : 0;
    const few = running && samples !== 0 && !((samples ?? NaN) >= SAMPLES_FOR_A_SHARE);
    const parts = [`${value.toFixed(digits)} ${["ns", "µs", "ms", "s"][unit]}`];
    if (!few) parts.push(`${share.toFixed(1)}%`);
    if (samples) parts.push(samples === 1 ? "1 sample" : `${samples} samples`);
    return parts.join(", ");
  }

  /** @param {Box} box */
  const isRunning = (box) => box.look.startsWith("r");

  /** Makes room for a row, and moves the notes down. @param {number} y */
  function growTo(y) {
    const more = y + rowHeight - area.height.baseVal.value;
    /** @param {Element} element @param {string} name */
    const raise = (element, name) =>
      element.setAttribute(name, `${Number(element.getAttribute(name)) + more}`);
    if (more <= 0) return;
    for (const element of [area, page]) raise(element, "height");
    for (const note of notes) raise(note, "y");
  }

  /** @param {Box} box */
  function draw(box) {
    const attributes = { class: box.look, y: `${box.y}`, height: `${rowHeight - 1}` };
    const element = (box.element = add(SVG, "svg", area, attributes));
    add(SVG, "title", element, {}).textContent = `${box.name} (${describe(box, isRunning(box))})`;
    add(SVG, "rect", element, { width: "100%", height: "100%" });
    add(SVG, "text", element, { x: "4", y: "13" }).textContent = box.name;
    boxOf.set(element, box);
    growTo(box.y);
  }

  /** @param {Box} target */
  function zoom(target) {
    const pixels = area.width.baseVal.value;
    focus = target;
    reset.disabled = focus === root;
    for (const box of boxes) {
      const { start, ns, y } = box;
      const overlaps = start < focus.start + focus.ns && start + ns > focus.start;
      const isCaller = y < focus.y;
      const width = isCaller ? 1 : ns / focus.ns;
      if (!box.element && focus !== root && overlaps && width * pixels >= LEAST_BOX_PIXELS)
        draw(box);
      const { element } = box;
      element?.classList.toggle("hidden", !overlaps);
      if (!element || !overlaps) continue;
      element.classList.toggle("caller", isCaller);
      element.classList.toggle("narrow", width * pixels < LEAST_LABEL_PIXELS);
      element.setAttribute("x", `${isCaller ? 0 : (100 * (start - focus.start)) / focus.ns}%`);
      element.setAttribute("width", `${100 * width}%`);
    }
    search();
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
    /** @type {Map<string, boolean>} */
    const verdicts = new Map();
    const sum = { ns: 0, samples: 0, runningNs: 0 };
    let counted = 0; // the right edge of the last match, under which nothing counts again
    for (const box of boxes) {
      if (!verdicts.has(box.name)) verdicts.set(box.name, input.value !== "" && matches(box.name));
      const match = box !== root && verdicts.get(box.name) === true;
      box.element?.classList.toggle("match", match);
      if (match && box.start >= counted && box.start < root.ns) {
        sum.ns += box.ns;
        sum.samples += box.samples ?? (isRunning(box) ? NaN : 0);
        sum.runningNs += isRunning(box) ? box.ns : 0;
        counted = box.start + box.ns;
      }
    }
    const matched = `Matched ${describe(sum, sum.runningNs > sum.ns / 2)}`;
    found.textContent = sum.ns ? matched : input.value && "No match";
  }

  /** @param {Event} event */
  function boxAt(event) {
    const element = /** @type {Element} */ (event.target).closest("svg");
    return element ? boxOf.get(element) : undefined;
  }

  area.addEventListener("click", (event) => zoom(boxAt(event) ?? focus));
  area.addEventListener("mouseover", (event) => {
    const box = boxAt(event);
    if (box) status.textContent = `${describe(box, isRunning(box))}: ${box.name}`;
  });
  area.addEventListener("mouseleave", () => status.replaceChildren(...legend));
  reset.addEventListener("click", () => zoom(root));
  input.addEventListener("input", search);
  window.addEventListener("scroll", () =>
    header.setAttribute("transform", `translate(0 ${scrollY})`),
  );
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
      input.focus({ preventScroll: true });
    }
  });
  zoom(root);
})();
