import assert from "node:assert/strict";
import { test } from "node:test";
import { URL, URLSearchParams } from "node:url";

import fc from "fast-check";

import { parse, rewrite, stringify } from "../dist/protocol/json.js";

const check = (...property) => fc.assert(fc.property(...property), { seed: 1, numRuns: 500 });

const text = fc.string({
  unit: fc.constantFrom(...'"\\1e-.$&é\n', "\ud83d", "😀", "12345678901234567890"),
});
const string = text.map((value) => JSON.stringify(value));
const number = fc.oneof(
  fc.bigInt().map(String),
  fc.double({ noNaN: true, noDefaultInfinity: true }).map((value) => value.toExponential()),
  fc.constantFrom("1.0", "-0", "-0.0", "1E2", "9007199254740993", "0.12345678901234567890123"),
);
const key = fc.oneof(
  text.map((value) => `k${value}`),
  fc.constantFrom("__proto__", "constructor", "toJSON", ""),
);
const { source } = fc.letrec((tie) => ({
  source: fc.oneof(
    { maxDepth: 4 },
    number,
    string,
    fc.constantFrom("null", "true"),
    fc.array(tie("source"), { maxLength: 4 }).map((items) => `[${items}]`),
    fc
      .uniqueArray(fc.tuple(key, tie("source")), { selector: ([name]) => name, maxLength: 4 })
      .map((pairs) => `{${pairs.map(([name, item]) => `${JSON.stringify(name)}:${item}`)}}`),
  ),
}));

test("a rewrite leaves every other value as it was written", () => {
  check(source, (kept) => {
    const before = `{"kept":${kept},"parameters":{"kept":${kept},"edit":1.0}}`;
    const payload = parse(before);
    payload.parameters.edit = 2;
    assert.equal(rewrite(before, payload), before.replace(/1\.0}}$/, "2}}"));
  });
});

test("reading a payload is not a rewrite, however the host wrote it", () => {
  check(source, (value) => {
    const before = `{ "b": ${value}, "2": "\\u00e9", "1": 1.50 }`;
    assert.equal(rewrite(before, parse(before)), undefined);
  });
});

test("an integer is a number if a number holds it, and a BigInt if not", () => {
  check(fc.oneof(fc.bigInt(), fc.bigInt(2n ** 53n - 3n, 2n ** 53n + 3n)), (value) => {
    const expected = Number.isSafeInteger(Number(value)) ? Number(value) : value;
    assert.deepEqual(parse(`[${value},"${value}"]`), [expected, String(value)]);
    assert.equal(stringify({ moved: [value] }), `{"moved":[${value}]}`);
  });
});

test("__proto__ stays a key", () => {
  const value = parse('{"__proto__":{"admin":true},"id":12345678901234567890}');
  assert.deepEqual([Object.keys(value), value.admin], [["__proto__", "id"], undefined]);
});

test("a string of millions of escapes is read", () => {
  const long = '\\"'.repeat(3_000_000);
  const value = parse(`[${JSON.stringify(long)},12345678901234567890]`);
  assert.ok(value[0] === long && value[1] === 12345678901234567890n);
});

test("a value that JSON would lose is refused", () => {
  const opaque = [new Map(), new Set(), new URLSearchParams(), new Error(), /a/];
  for (const value of [NaN, Infinity, Promise.resolve(), () => 1, new Uint8Array(1), ...opaque]) {
    assert.throws(() => stringify({ nested: [value] }), /is not a JSON value/);
  }
});

test("an object that JSON can write is written", () => {
  const values = [
    new URL("a:b"),
    new Date(0),
    Object.create(null),
    new (class {
      a = 1;
    })(),
  ];
  assert.equal(stringify(values), '["a:b","1970-01-01T00:00:00.000Z",{},{"a":1}]');
});
