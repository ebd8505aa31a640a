import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate as turn } from "node:timers/promises";

import fc from "fast-check";

import { Outbox } from "../dist/transport/outbox.js";

test("an outbox writes all items in order, one bounded frame at a time, then ends", async () => {
  const step = fc.oneof(fc.constantFrom("turn", "written"), fc.integer({ min: 0, max: 1_500_000 }));
  const property = fc.asyncProperty(fc.array(step, { maxLength: 40 }), async (steps) => {
    const frames = [];
    const writes = [];
    let ends = 0;
    const outbox = new Outbox(() => [], {
      write(frame, done) {
        assert.deepEqual([writes.length, ends], [0, 0]);
        frames.push([...frame]);
        writes.push(done);
      },
      end: () => ends++,
    });
    for (const step of steps) {
      if (step === "turn") await turn();
      else if (step === "written") writes.pop()?.();
      else outbox.frame(step).push(step);
    }
    outbox.close();
    await turn();
    while (writes.length) writes.pop()();
    assert.deepEqual([frames.flat(), outbox.size, ends], [steps.filter(Number.isInteger), 0, 1]);
    for (const frame of frames) {
      assert.ok(frame.length === 1 || frame.reduce((sum, size) => sum + size) <= 1 << 20);
    }
  });
  await fc.assert(property, { seed: 1 });
});

test("an item that follows a seal starts a new frame", async () => {
  const frames = [];
  const outbox = new Outbox(() => [], { write: (frame, done) => done(frames.push(frame)) });
  outbox.seal();
  for (const item of [1, 2, 3, 4]) {
    outbox.frame().push(item);
    if (item === 1) outbox.seal();
  }
  await turn();
  assert.deepEqual(frames, [[1], [2, 3, 4]]);
});
