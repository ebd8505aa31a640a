// The cases in tests/vectors.json, which the Python SDK's tests run too.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { URL } from "node:url";

import { count } from "../dist/plugin/store-requests.js";
import { addresses } from "../dist/protocol/address.js";
import { toVerdict } from "../dist/protocol/verdicts.js";

const vectors = JSON.parse(readFileSync(new URL("../../../tests/vectors.json", import.meta.url)));

process.env.HOME = "/home/a,b";
delete process.env.HOOKGATE_ADDRESS;

for (const { returned, verdict, reason, result, names = "" } of vectors.verdicts) {
  test(`the return value ${JSON.stringify(returned)}`, () => {
    if (verdict === "error") {
      assert.throws(() => toVerdict(returned), new RegExp(`${names}.* not a verdict`));
    } else if (verdict === "no_opinion") {
      assert.equal(toVerdict(returned), undefined);
    } else {
      const read = toVerdict(returned);
      assert.deepEqual([read.kind, read.reason, read.result], [verdict, reason, result]);
    }
  });
}

for (const { text, reads, local, error } of vectors.addresses) {
  test(`the address ${JSON.stringify(text)}`, () => {
    if (error) {
      assert.throws(() => addresses(text), new RegExp(error));
      return;
    }
    const found = addresses(text);
    assert.deepEqual(found.map(String), reads);
    if (local !== undefined) assert.equal(found[0].local, local);
  });
}

for (const { name, repeat = 1, per, scope, sent_scope: sentScope, error } of vectors.counts) {
  test(`the counter ${JSON.stringify([name, repeat, per, scope])}`, () => {
    const request = () => count(name.repeat(repeat), { per, scope });
    if (error) assert.throws(request, new RegExp(error));
    else assert.deepEqual(request().count, { name: name.repeat(repeat), per, scope: sentScope });
  });
}
