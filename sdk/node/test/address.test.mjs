import assert from "node:assert/strict";
import { homedir } from "node:os";
import { test } from "node:test";

import { Address, addresses } from "../dist/address.js";
import { currentToken } from "../dist/credentials.js";

test("addresses are read as the Python SDK reads them", () => {
  assert.deepEqual(addresses("unix:///a b, unix:~/s,[::1]:1, bücher.test:65535").map(String), [
    "unix:/a b",
    `unix:${homedir()}/s`,
    "[::1]:1",
    "bücher.test:65535",
  ]);
  for (const text of [
    "",
    "unix:",
    "host",
    ":1",
    "a:0",
    "a:65536",
    "http://a:1",
    "::1:1",
    "[a]:1",
  ]) {
    assert.throws(() => new Address(text), /is not an address/, text);
  }
  assert.throws(() => new Address(`unix:/${"a".repeat(100)}`), /over the limit/);
});

test("only loopback counts as local, and so may go without TLS", () => {
  const local = addresses("localhost:1,127.9.9.9:1,[::1]:1,unix:/s");
  const remote = addresses("127.0.0.1.test:1,localhost.test:1,192.0.2.1:1,[2001:db8::1]:1");
  assert.deepEqual(
    [...local, ...remote].filter((address) => address.local),
    local,
  );
});

test("a token is the first line, however the file was saved", () => {
  assert.equal(currentToken({ token: "\ufeff\r\n new \r\n\ufeffold\r\n" }), "new");
  assert.throws(() => currentToken({ token: " \n" }), /is empty/);
  assert.throws(() => currentToken({ token: "two words" }), /printable ASCII/);
});
