import assert from "node:assert/strict";
import { test } from "node:test";

import { currentToken } from "../dist/protocol/credentials.js";

test("a token is the first line, however the file was saved", () => {
  assert.equal(currentToken({ token: "\ufeff\r\n new \r\n\ufeffold\r\n" }), "new");
  assert.throws(() => currentToken({ token: " \n" }), /is empty/);
  assert.throws(() => currentToken({ token: "two words" }), /printable ASCII/);
});
