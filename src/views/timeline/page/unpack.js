/* Undoes html.c and the planes of pack.c: from text in the page to columns of numbers. */

/** In the order of `enum pack_column`. */
const COLUMN_NAMES = /** @type {const} */ ([
  "track",
  "kind",
  "run",
  "wait",
  "other",
  "gap",
  "cpu",
  "reason",
  "waker",
  "site",
  "holder",
  "mix",
  "step",
  "appSpan",
  "name",
]);
const PLANES = 4;
const FIRST_DIGIT = 41;

/** @typedef {Record<typeof COLUMN_NAMES[number], Column>} Columns */

/** Reads varints whose bytes lie in planes. */
export class Column {
  /** @param {Uint8Array} bytes @param {number[]} starts of each plane */
  constructor(bytes, starts) {
    this.bytes = bytes;
    /** Where the next byte of the first plane is, and those of the others. */
    this.first = starts[0];
    this.at = Int32Array.from(starts.slice(1));
  }

  next() {
    const byte = this.bytes[this.first++];
    return byte > 0x7f ? this.#rest() * 128 + byte - 128 : byte;
  }

  #rest() {
    const { bytes, at } = this;
    let byte = bytes[at[0]++];
    if (byte <= 0x7f) return byte;
    let value = byte & 0x7f;
    for (let plane = 0, scale = 128; byte > 0x7f; scale *= 128) {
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
  const groups = Math.ceil(text.length / 5);
  const digits = new Uint8Array(groups * 5).fill(FIRST_DIGIT, text.length);
  const words = new DataView(new ArrayBuffer(groups * 4));
  const values = Uint8Array.from({ length: 256 }, (_, code) => code - FIRST_DIGIT - +(code > 60));
  new TextEncoder().encodeInto(text, digits);
  for (let group = 0, at = 0; group < groups; group++, at += 5) {
    const low = values[digits[at]] + 85 * values[digits[at + 1]];
    const high = values[digits[at + 2]] + 85 * (values[digits[at + 3]] + 85 * values[digits[at + 4]]);
    words.setInt32(group * 4, (Math.imul(high, 85 * 85) + low) | 0, true);
  }
  return new Uint8Array(words.buffer, 0, text.length - groups);
}

/** @param {Uint8Array<ArrayBuffer>} packed */
async function inflate(packed) {
  /** @type {Uint8Array[]} */
  const chunks = [];
  await new Response(packed).body
    ?.pipeThrough(new DecompressionStream("deflate"))
    .pipeTo(new WritableStream({ write: (chunk) => void chunks.push(chunk) }));
  const bytes = new Uint8Array(chunks.reduce((size, chunk) => size + chunk.length, 0));
  chunks.reduce((at, chunk) => (bytes.set(chunk, at), at + chunk.length), 0);
  return bytes;
}

/** @param {string} text @returns {Promise<{facts: import("./types.js").Facts, texts: import("./types.js").Texts, columns: Columns}>} */
export async function unpack(text) {
  const bytes = await inflate(fromBase85(text));
  let at = 0;
  const nextSection = () => {
    let size = 0;
    for (let scale = 1, byte = 128; byte > 0x7f; scale *= 128)
      size += ((byte = bytes[at++]) & 0x7f) * scale;
    return bytes.subarray(at, (at += size));
  };
  const nextJson = () => JSON.parse(new TextDecoder().decode(nextSection()));
  const [facts, texts] = [nextJson(), nextJson()];
  const nextPlanes = () => Array.from({ length: PLANES }, () => nextSection().byteOffset);
  const columns = COLUMN_NAMES.map((name) => [name, new Column(bytes, nextPlanes())]);
  return { facts, texts, columns: Object.fromEntries(columns) };
}
