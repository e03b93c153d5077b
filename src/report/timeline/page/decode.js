/* Undoes pack.c: from columns of numbers to lanes. */
import { Lane } from "./lane.js";
import { BUSY, IDLE, MIXED, RUNNING, STATE_COUNT, isBlocked, isWaiting } from "./states.js";
import { unpack } from "./unpack.js";
/** @import { Column, Columns } from "./unpack.js" */
/** @import { Interval, Trace } from "./types.js" */

const KIND_ON_CPU = 0x10;
const KIND_WOKEN = 0x20;

/** The spans of one CPU, gathered in any order from its own column and from threads' lanes. */
class Pieces {
  count = 0;
  /** Start, end, holder * 16 + state, and place in `mixes`, for each. */
  fields = new Float64Array(256);
  /** @type {number[]} */ mixes = [];

  /** @param {number} from @param {number} to @param {number} holder @param {number} mix */
  add(from, to, holder, mix) {
    const at = 4 * this.count++;
    if (at === this.fields.length) {
      const grown = new Float64Array(2 * at);
      grown.set(this.fields);
      this.fields = grown;
    }
    this.fields[at] = from;
    this.fields[at + 1] = to;
    this.fields[at + 2] = holder;
    this.fields[at + 3] = mix;
  }

  /** The pieces' places in `fields` by time: a counting sort on the start, then each bucket. @param {Interval} window */
  #inOrder({ from, to }) {
    const { fields, count } = this;
    const scale = count / (to - from + 1);
    const ends = new Uint32Array(count + 2);
    const order = new Uint32Array(count);
    const bucketOf = (/** @type {number} */ at) => Math.floor((fields[at] - from) * scale);
    for (let at = 0; at < 4 * count; at += 4) ends[bucketOf(at) + 1]++;
    for (let bucket = 0; bucket <= count; bucket++) ends[bucket + 1] += ends[bucket];
    for (let at = 0; at < 4 * count; at += 4) order[ends[bucketOf(at)]++] = at;
    for (let bucket = 0, first = 0; bucket <= count; first = ends[bucket++]) {
      if (ends[bucket] - first > 32)
        order.subarray(first, ends[bucket]).sort((a, b) => fields[a] - fields[b]);
      for (let next = first + 1; next < ends[bucket]; next++) {
        const at = order[next];
        let place = next;
        for (; place > first && fields[order[place - 1]] > fields[at]; place--)
          order[place] = order[place - 1];
        order[place] = at;
      }
    }
    return order;
  }

  /** What no piece covers was idle. @param {Interval} window */
  toLane(window) {
    const { fields } = this;
    const order = this.#inOrder(window);
    const lane = new Lane(2 * this.count + 1);
    let index = 0;
    lane.mixes = this.mixes;
    lane.state.fill(IDLE);
    lane.start[0] = window.from;
    for (let piece = 0; piece < order.length; piece++) {
      const at = order[piece];
      if (fields[at] > lane.start[index]) lane.start[++index] = fields[at];
      lane.state[index] = fields[at + 2] & 15;
      lane.who[index] = (fields[at + 2] >>> 4) - 1;
      lane.stack[index] = fields[at + 3];
      lane.start[++index] = fields[at + 1];
    }
    if (window.to > lane.start[index]) lane.start[++index] = window.to;
    lane.count = index;
    return lane;
  }
}

/** Appends the totals of a mixed span, and returns its length. @param {Column} column @param {number[]} mixes */
function readMix(column, mixes) {
  let length = 0;
  for (let state = 0; state < STATE_COUNT; state++) length += mixes[mixes.push(column.next()) - 1];
  return length;
}

/** @param {Columns} columns @param {number} time where the window starts */
function readCpu(columns, time) {
  const pieces = new Pieces();
  for (let left = columns.lane.next(); left; left--) {
    const from = time + columns.gap.next();
    const holder = columns.holder.next();
    const mix = pieces.mixes.length;
    time = from + (holder % 16 === MIXED ? readMix(columns.mix, pieces.mixes) : columns.run.next());
    pieces.add(from, time, holder, mix);
  }
  return pieces;
}

/** @param {Columns} columns @param {number} from @param {number} id @param {Pieces[]} cpus */
function readThread(columns, from, id, cpus) {
  const lane = new Lane(columns.lane.next());
  const { start } = lane;
  let cpu = 0;
  let waker = 0;
  let stack = 0;
  start[0] = from + columns.lane.next();
  for (let index = 0; index < lane.count; index++) {
    const kind = columns.kind.next();
    const state = (lane.state[index] = kind & 15);
    const lengths =
      state === RUNNING ? columns.run : isWaiting(state) ? columns.wait : columns.other;
    if (state === MIXED) lane.stack[index] = lane.mixes.length;
    start[index + 1] =
      start[index] + (state === MIXED ? readMix(columns.mix, lane.mixes) : lengths.next());
    lane.cpu[index] = (cpu = columns.cpu.changed(cpu)) - 1;
    if (kind & KIND_WOKEN) {
      waker = columns.waker.changed(waker);
      lane.waker[index] = waker & 7;
      lane.who[index] = (waker >>> 3) - 1;
    }
    if (isBlocked(state)) lane.reason[index] = columns.reason.next();
    if (isBlocked(state) || isWaiting(state))
      lane.stack[index] = stack = columns.stack.changed(stack);
    if (kind & KIND_ON_CPU)
      cpus[cpu - 1].add(start[index], start[index + 1], (id + 1) * 16 + BUSY, 0);
  }
  return lane;
}

/** @param {string} text the page's data @returns {Promise<Trace>} */
export async function decodeTrace(text) {
  const { facts, columns } = await unpack(text);
  const from = facts.page.from_ns;
  const window = { from, to: from + facts.window_ns };
  const pieces = Array.from({ length: facts.page.cpus }, () => ({
    held: readCpu(columns, from),
    irqs: readCpu(columns, from),
  }));
  const held = pieces.map((cpu) => cpu.held);
  const threads = facts.thread_tasks.map((id, row) => {
    const lane = readThread(columns, from, id, held);
    const totals = lane.totals(from, window.to);
    return { id, task: facts.tasks[id], lane, stat: facts.threads[row], totals };
  });
  const cpus = pieces.map((cpu, number) => ({
    number,
    lane: cpu.held.toLane(window),
    irqs: cpu.irqs.toLane(window),
  }));
  const threadOf = new Map(threads.map((thread) => [thread.id, thread]));
  return { facts, ...window, threads, threadOf, cpus };
}
