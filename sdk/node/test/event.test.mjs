import assert from "node:assert/strict";
import { test } from "node:test";
import { inspect } from "node:util";

import { Incoming } from "../dist/plugin/event.js";
import { Misreads } from "../dist/plugin/misreads.js";
import * as requests from "../dist/plugin/store-requests.js";
import { Warnings } from "../dist/plugin/warnings.js";

const incoming = (payload, tool, more = {}, warnings = new Warnings()) =>
  new Incoming(
    { payload: Buffer.from(JSON.stringify(payload)), tool, caller: "ci", ...more },
    new Misreads(warnings),
  );

test("no payload can set the caller", () => {
  assert.equal(incoming({ caller: "x" }, null, { hook: "session_start" }).event.caller, "ci");
  assert.equal(incoming({}, null, { hook: "custom" }).event.caller, "ci");
  const ambiguous = incoming({ caller: "x" }, null, { hook: "custom" });
  assert.throws(() => ambiguous.event.caller, /two meanings/);
  assert.equal(JSON.stringify(ambiguous.event), '{"caller":"x"}');
});

test("a custom hook keeps its own field named note", () => {
  assert.equal(incoming({ note: "x" }, null, { hook: "custom" }).event.note, "x");
  const one = incoming({ note: "x" }, null, { hook: "session_start" });
  one.event.note("hello");
  assert.deepEqual(one.notes, ["hello"]);
});

test("a custom hook's optional fields are undefined when they are left out", () => {
  const { event } = incoming({}, null, { hook: "custom" });
  for (const key of ["note", "labels", "count", "state"]) assert.equal(event[key], undefined);
});

test("a host's own field that a built-in event hides is warned of", () => {
  for (const key of ["caller", "note", "count"]) {
    const warnings = new Warnings();
    assert.ok(incoming({}, null, { hook: "session_start" }, warnings).event[key]);
    assert.deepEqual(warnings.texts, []);
    assert.notEqual(
      incoming({ [key]: 1 }, null, { hook: "session_start" }, warnings).event[key],
      1,
    );
    assert.match(warnings.texts[0], new RegExp(`payload.${key}`));
  }
});

test("half an emoji keeps keys apart, and is refused in a label", () => {
  const keys = ["a\ud83d", "a\ud83e", "a\ufffd", "a🙂"].map(
    (key) => requests.get(key).getState.key,
  );
  assert.deepEqual(keys, ["a\\ud83d", "a\\ud83e", "a\ufffd", "a🙂"]);
  assert.throws(() => requests.label("a\ud83d"), /unpaired surrogate/);
});

test("what an old broker does not send fails the call, even if the error is caught", () => {
  for (const key of ["caller", "failed", "urls"]) {
    const one = incoming({}, { kind: "fetch", paths: [], urls: [], failed: false }, { caller: "" });
    assert.deepEqual({ ...one.event }, { toolKind: "fetch", paths: [] });
    assert.throws(() => one.event[key], /too old/);
    assert.throws(() => one.misreads.rethrow(), /too old/);
  }
});

test("an event can be spread, written as JSON and printed", () => {
  const payload = { toolName: "exec", parameters: { command: "ls" }, id: 7 };
  const { event } = incoming(payload, { kind: "shell", command: "ls", paths: [], urls: [] });
  const copy = { ...event };
  assert.deepEqual(copy, { ...payload, toolKind: "shell", command: "ls", paths: [], urls: [] });
  assert.equal(JSON.stringify(event), JSON.stringify(payload));
  assert.equal(inspect(event), inspect(copy));
});

test("the broker's word on a tool wins over the payload's, and cannot be edited", () => {
  const { event } = incoming(
    { command: "ls", cwd: "/" },
    { command: "rm x", cwd: "", paths: ["a"] },
  );
  assert.deepEqual([event.command, event.cwd], ["rm x", undefined]);
  assert.throws(() => (event.command = "ls"), /edit event.parameters/);
  assert.throws(() => (event.paths[0] = "b"), /read only/);
});

test("those names are ordinary fields on other hooks", () => {
  const one = incoming({ command: "ls", paths: 1 });
  one.event.command += " -l";
  delete one.event.paths;
  one.event.__proto__ = 2;
  assert.equal(String(one.rewrite()), '{"command":"ls -l","__proto__":2}');
});
