import assert from "node:assert/strict";
import { test } from "node:test";
import { inspect } from "node:util";

import { Incoming } from "../dist/plugin/event.js";

const incoming = (payload, tool) =>
  new Incoming({ payload: Buffer.from(JSON.stringify(payload)), tool });

test("an event can be spread, written as JSON and printed", () => {
  const payload = { toolName: "exec", parameters: { command: "ls" }, id: 7 };
  const { event } = incoming(payload, { kind: "shell", command: "ls", paths: [] });
  const copy = { ...event };
  assert.deepEqual(copy, { ...payload, toolKind: "shell", command: "ls", paths: [] });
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
