import assert from "node:assert/strict";
import { test } from "node:test";

import fc from "fast-check";

import { formsOf } from "../dist/openclaw-plugins/tool-forms.js";

const SEED = { seed: 1 };
const texts = fc.oneof(fc.constant("same"), fc.string({ minLength: 1 }));
const writes = fc
  .record({ pathKey: fc.constantFrom("path", "file_path", "filePath"), path: texts, text: texts })
  .map(({ pathKey, path, text }) => {
    const parameters = { [pathKey]: path, file_text: text, overwrite: true };
    const event = { toolName: "create", toolKind: "file_write", paths: [path], parameters };
    return { pathKey, form: formsOf(event)[0] };
  });

test("a plugin that returns the params it was shown changes nothing", () => {
  const property = fc.property(writes, ({ form }) => {
    assert.deepEqual(form.changes(form.params), { changed: {}, lost: [] });
  });
  fc.assert(property, SEED);
});

test("a change reaches the parameter that it was read from, or is reported as lost", () => {
  const property = fc.property(writes, ({ form, pathKey }) => {
    const { changed, lost } = form.changes({ path: "a longer, new path", content: "" });
    const path = lost.includes("path") ? {} : { [pathKey]: "a longer, new path" };
    assert.deepEqual(changed, { ...path, file_text: "" });
    if (form.params.path !== form.params.content) assert.deepEqual(lost, []);
  });
  fc.assert(property, SEED);
});
