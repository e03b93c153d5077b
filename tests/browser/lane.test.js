/* A lane's totals for a range, against adding up every span. */
import assert from "node:assert/strict";
import { test } from "node:test";
import { Lane } from "../../src/views/timeline/page/lane.js";
import { STATE_COUNT } from "../../src/views/timeline/page/states.js";

test("any range has the totals of its spans", () => {
  let seed = 1;
  const draw = (/** @type {number} */ limit) => (seed = (seed * 48271) % 2147483647) % limit;
  for (const count of [1, 31, 32, 33, 96, 97, 128, 1000, 1024]) {
    const lane = new Lane(count);
    lane.start[0] = 50;
    for (let index = 0; index < count; index++) {
      lane.state[index] = draw(STATE_COUNT);
      lane.start[index + 1] = lane.start[index] + 1 + draw(5);
    }
    for (let round = 0; round < 500; round++) {
      const from = draw(lane.start[count] + 50);
      const to = from + 1 + draw(lane.start[count] + 50);
      const expected = new Float64Array(STATE_COUNT);
      const totals = new Float64Array(STATE_COUNT);
      for (let index = 0; index < count; index++)
        expected[lane.state[index]] += Math.max(0, lane.overlap(index, from, to));
      assert.equal(lane.addRange(totals, from, to), lane.find(to));
      assert.deepEqual(totals, expected);
    }
  }
});
