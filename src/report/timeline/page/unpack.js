/* Undoes html.c and the planes of pack.c: from text in the page to columns of numbers. */

/** In the order of `enum pack_column`. */
const COLUMN_NAMES = /** @type {const} */ ([
  "lane",
  "kind",
  "run",
  "wait",
  "other",
  "gap",
  "cpu",
  "reason",
  "waker",
  "stack",
  "holder",
  "mix",
]);
const PLANES = 4;

/** @typedef {Record<typeof COLUMN_NAMES[number], Column>} Columns */

/** Reads varints whose bytes lie in planes. */
export class Column {
  /** @param {Uint8Array} bytes @param {number[]} starts of each plane */
  constructor(bytes, starts) {
    this.bytes = bytes;
    this.at = Int32Array.from(starts);
  }

  next() {
    const byte = this.bytes[this.at[0]++];
    return byte > 0x7f ? this.#rest() * 128 + byte - 128 : byte;
  }

  #rest() {
    const { bytes, at } = this;
    let value = 0;
    for (let plane = 0, scale = 1, byte = 128; byte > 0x7f; scale *= 128) {
      if (plane + 1 < at.length) plane++;
      byte = bytes[at[plane]++];
      value += (byte & 0x7f) * scale;
    }
    return value;
  }

  /** The next value of a column in which 0 repeats the one before. @param {number} previous */
  changed(previous) {
    const value = this.next();
    return value ? value - 1 : previous;
  }
}

/** @param {string} text */
function fromBase85(text) {
  const digits = new TextEncoder().encode(text);
  const groups = Math.ceil(digits.length / 5);
  const words = new DataView(new ArrayBuffer(groups * 4));
  for (let group = 0; group < groups; group++) {
    let word = 0;
    for (let at = Math.min(group * 5 + 5, digits.length) - 1; at >= group * 5; at--)
      word = (Math.imul(word, 85) + digits[at] - 41 - ((60 - digits[at]) >>> 31)) | 0;
    words.setInt32(group * 4, word, true);
  }
  return new Uint8Array(words.buffer, 0, digits.length - groups);
}

/** @param {string} text @returns {Promise<{facts: import("./types.js").Facts, columns: Columns}>} */
export async function unpack(text) {
  const inflater = new DecompressionStream("deflate");
  const inflated = new Response(fromBase85(text)).body?.pipeThrough(inflater);
  const bytes = new Uint8Array(await new Response(inflated).arrayBuffer());
  const sections = new Column(bytes, [0]);
  const nextSection = () => {
    const size = sections.next();
    sections.at[0] += size;
    return bytes.subarray(sections.at[0] - size, sections.at[0]);
  };
  const facts = JSON.parse(new TextDecoder().decode(nextSection()));
  const nextPlanes = () => Array.from({ length: PLANES }, () => nextSection().byteOffset);
  const columns = COLUMN_NAMES.map((name) => [name, new Column(bytes, nextPlanes())]);
  return { facts, columns: Object.fromEntries(columns) };
}
