// The numbers in tests/vectors.json, which the Python SDK's tests run too.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { URL } from "node:url";

import { parse, rewrite } from "../dist/protocol/json.js";

const vectors = JSON.parse(readFileSync(new URL("../../../tests/vectors.json", import.meta.url)));

const EDITS = {
  none: () => {},
  "add a field": (value) => (value.added = true),
  "add one": (value) => value.n++,
  rename: (value) => {
    value.m = value.n;
    delete value.n;
  },
  "drop the first": (value) => value.n.shift(),
  reverse: (value) => value.n.reverse(),
  "write NaN": (value) => (value.n = NaN),
  "write infinity": (value) => (value.n = Infinity),
};

for (const { before, edit, after, error } of vectors.numbers) {
  test(`${edit}: ${before}`, () => {
    const value = parse(before);
    EDITS[edit](value);
    if (error) assert.throws(() => rewrite(before, value), new RegExp(error));
    else assert.equal(rewrite(before, value) ?? null, after);
  });
}
