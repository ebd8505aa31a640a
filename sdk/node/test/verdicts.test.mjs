import assert from "node:assert/strict";
import { test } from "node:test";
import { inspect } from "node:util";

import { answer, ask, block, toVerdict } from "../dist/protocol/verdicts.js";

// Values that JSON can hold are in tests/vectors.json.

test("the helpers make verdicts, whatever the reason is", () => {
  for (const [returned, kind] of [
    [block("r"), "block"],
    [ask("r"), "ask"],
    [block(new Error("r")), "block"],
    [{ block: true, reason: /r/.exec("r") }, "block"],
  ]) {
    assert.deepEqual(toVerdict(returned), { kind, reason: "r", rule: "" });
  }
  assert.deepEqual(toVerdict(answer(null)), { kind: "answer", reason: "", rule: "", result: null });
});

test("undefined is no opinion, and other values of JavaScript's own are errors", () => {
  assert.equal(toVerdict(undefined), undefined);
  for (const returned of [block, new Error("no"), new Map(), { block: undefined }]) {
    assert.throws(() => toVerdict(returned), /not a verdict/, inspect(returned));
  }
});
