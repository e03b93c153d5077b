/* The parts of the page that need no browser. */
import assert from "node:assert/strict";
import { test } from "node:test";
import { formatBusy } from "../../src/views/timeline/page/format.js";
import { Track } from "../../src/views/timeline/page/track.js";
import { STATE_COUNT } from "../../src/views/timeline/page/states.js";

test("any range has the totals of its spans", () => {
  let seed = 1;
  const draw = (/** @type {number} */ limit) => (seed = (seed * 48271) % 2147483647) % limit;
  for (const count of [1, 31, 32, 33, 96, 97, 128, 1000, 1024]) {
    const track = new Track(count);
    track.start[0] = 50;
    for (let index = 0; index < count; index++) {
      track.state[index] = draw(STATE_COUNT);
      track.start[index + 1] = track.start[index] + 1 + draw(5);
    }
    for (let round = 0; round < 500; round++) {
      const from = draw(track.start[count] + 50);
      const to = from + 1 + draw(track.start[count] + 50);
      const expected = new Float64Array(STATE_COUNT);
      const totals = new Float64Array(STATE_COUNT);
      for (let index = 0; index < count; index++)
        expected[track.state[index]] += Math.max(0, track.overlap(index, from, to));
      assert.equal(track.addRange(totals, from, to), track.find(to));
      assert.deepEqual(totals, expected);
    }
  }
});

test("a lower bound on how busy a CPU was is never rounded up, nor 0% or 100%", () => {
  assert.equal(formatBusy(999_999, 1, 1e6), "100% busy");
  assert.equal(formatBusy(999_400, 600, 1e6), "≥ 99.9% busy");
  assert.equal(formatBusy(559_900, 440_100, 1e6), "≥ 55.9% busy");
  assert.equal(formatBusy(1, 999_999, 1e6), "not known");
});
