/* A canvas whose bars are written as pixels, which costs far less than a call for each. */
import { TASK_COLORS } from "./colors.js";
import { CPU_STATES, THREAD_STATES } from "./states.js";
/** @import { Interval } from "./types.js" */

/** A colour as a pixel and as CSS, the colour of text on it, and any pattern over it. */
/** @typedef {{pixel: number, css: string, text: string, pattern: number, ink: number}} Paint */

const SOLID = 0;
const STRIPES = 1;
const DOTS = 2;

/** Reads the colours of the present theme from the style sheet, where they are all #rrggbb. */
export function readPalette() {
  const style = getComputedStyle(document.documentElement);
  /** @param {string} name @returns {Paint} */
  const paint = (name) => {
    const css = style.getPropertyValue(`--${name}`).trim();
    const [red, green, blue] = [1, 3, 5].map((at) => parseInt(css.slice(at, at + 2), 16));
    const pixel = new Uint32Array(Uint8Array.of(red, green, blue, 255).buffer)[0];
    const light = 0.3 * red + 0.59 * green + 0.11 * blue;
    const text =
      light > 215 ? "#566070" : light > 135 ? "#14181f" : light > 70 ? "#ffffff" : "#a3adbd";
    const pattern = name === "unknown" ? STRIPES : name === "untraced" ? DOTS : SOLID;
    return { pixel, css, text, pattern, ink: pattern ? paint("hatch").pixel : pixel };
  };
  return {
    thread: THREAD_STATES.map(({ key }) => paint(key)),
    cpu: CPU_STATES.map(({ key }) => paint(key)),
    tasks: Array.from({ length: TASK_COLORS }, (_, index) => paint(`task-${index}`)),
    bystander: paint("bystander"),
    switches: paint("switches"),
    span: paint("span"),
    faded: paint("faded"),
    panel: paint("panel"),
    band: paint("band"),
    lit: paint("lit"),
    line: paint("line"),
    text: paint("text"),
    dim: paint("dim"),
    stall: paint("stall"),
    font: `11px ${style.fontFamily}`,
  };
}

/** @typedef {ReturnType<typeof readPalette>} Palette */

/** Its coordinates are the device's pixels, but for those of `context`, which are CSS pixels. */
export class Surface {
  ratio = 1;
  width = 0;
  height = 0;
  /** @type {Interval} */ view = { from: 0, to: 1 };
  /** In CSS pixels. Asking the canvas while drawing would force a layout. */
  #size = { width: 0, height: 0 };
  #image = new ImageData(1, 1);
  #pixels = new Uint32Array(1);
  /** @type {Map<string, number>} */ #widths = new Map();

  /** @param {HTMLElement} canvas @param {() => void} resized */
  constructor(canvas, resized) {
    this.canvas = /** @type {HTMLCanvasElement} */ (canvas);
    this.context = /** @type {CanvasRenderingContext2D} */ (
      this.canvas.getContext("2d", { alpha: false })
    );
    new ResizeObserver(([{ contentRect }]) => {
      this.#size = contentRect;
      resized();
    }).observe(canvas);
  }

  /** Starts a drawing of `view`. @param {Interval} view @param {Palette} palette */
  begin(view, palette) {
    const ratio = (this.ratio = devicePixelRatio);
    const width = Math.max(1, Math.round(this.#size.width * ratio));
    const height = Math.max(1, Math.round(this.#size.height * ratio));
    if (width !== this.width || height !== this.height) {
      this.width = this.canvas.width = width;
      this.height = this.canvas.height = height;
      this.#image = new ImageData(width, height);
      this.#pixels = new Uint32Array(this.#image.data.buffer);
      this.context.font = palette.font;
      this.context.textBaseline = "middle";
    }
    this.view = view;
    this.#pixels.fill(palette.panel.pixel);
    this.context.setTransform(ratio, 0, 0, ratio, 0, 0);
  }

  /** Puts the bars on the canvas. Lines and text go over them. */
  flush() {
    this.context.putImageData(this.#image, 0, 0);
  }

  /** Where a time is, in CSS pixels. @param {number} time */
  x(time) {
    return (((time - this.view.from) / (this.view.to - this.view.from)) * this.width) / this.ratio;
  }

  /** @param {number} left @param {number} right @param {number} top @param {number} bottom @param {Paint} paint */
  bar(left, right, top, bottom, paint) {
    const { width } = this;
    const pixels = this.#pixels;
    const { pixel } = paint;
    top = Math.max(top, 0);
    bottom = Math.min(bottom, this.height);
    if (paint.pattern) this.#patterned(left, right, top, bottom, paint);
    else if (right - left <= 2)
      for (let at = top * width, end = bottom * width; at < end; at += width)
        pixels[at + left] = pixels[at + right - 1] = pixel;
    else
      for (let y = top; y < bottom; y++) pixels.fill(pixel, y * width + left, y * width + right);
  }

  /** @param {number} left @param {number} right @param {number} top @param {number} bottom @param {Paint} paint */
  #patterned(left, right, top, bottom, { pattern, pixel, ink }) {
    const pixels = this.#pixels;
    const dot = Math.max(1, Math.round(this.ratio));
    const period = (pattern === STRIPES ? 6 : 4) * dot;
    for (let y = top; y < bottom; y++) {
      const row = y * this.width;
      const shift = pattern === STRIPES ? y : 0;
      const inked = pattern === STRIPES || y % period < dot ? dot : 0;
      for (let x = left, phase = (left + shift) % period; x < right; x++) {
        pixels[row + x] = phase < inked ? ink : pixel;
        if (++phase === period) phase = 0;
      }
    }
  }

  /** Digits are measured as zeroes, which keeps the cache of widths small. @param {string} text */
  #widthOf(text) {
    const shape = text.replace(/\d/g, "0");
    const width = this.#widths.get(shape) ?? this.context.measureText(shape).width;
    this.#widths.set(shape, width);
    return width;
  }

  /** Writes in a bar the first of `texts` that fits. @param {Label} label */
  label({ left, right, y, color, texts }) {
    const room = (right - left) / this.ratio - 8;
    const text = texts.find((text) => this.#widthOf(text) <= room);
    this.context.fillStyle = color;
    if (text) this.context.fillText(text, left / this.ratio + 4, y / this.ratio + 0.5);
  }
}

/** @typedef {{left: number, right: number, y: number, color: string, texts: string[]}} Label */
