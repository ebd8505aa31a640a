import assert from "node:assert/strict";
import { test } from "node:test";
import { inspect } from "node:util";

import { answer, ask, block, toVerdict } from "../dist/verdicts.js";

test("nothing, and the false forms, are no opinion", () => {
  for (const returned of [undefined, null, { block: false }, { cancel: false, reason: "r" }]) {
    assert.equal(toVerdict(returned), undefined);
  }
});

test("each spelling of a verdict is read with its reason", () => {
  for (const [returned, kind] of [
    [block("r"), "block"],
    [{ block: true, blockReason: "r" }, "block"],
    [{ cancel: true, cancelReason: "r" }, "block"],
    [{ block: false, cancel: true, ask: true, reason: "r" }, "block"],
    [ask("r"), "ask"],
    [block(new Error("r")), "block"],
    [{ block: true, reason: /r/.exec("r") }, "block"],
  ]) {
    assert.deepEqual(toVerdict(returned), { kind, reason: "r" });
  }
  assert.deepEqual(toVerdict(answer(null)), { kind: "answer", reason: "", result: null });
});

test("anything else is an error", () => {
  const values = [true, false, 0, "", "block", [], {}, block, new Error("no"), new Map()];
  const near = [{ blok: true }, { block: "true" }, { block: undefined }, { reason: "r" }];
  const mixed = [{ params: {} }, { block: false, params: {} }, { answer: 1, block: true }];
  for (const returned of [...values, ...near, ...mixed]) {
    assert.throws(() => toVerdict(returned), /not a verdict/, inspect(returned));
  }
});
