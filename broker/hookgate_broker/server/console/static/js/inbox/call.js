/** Shows the call that an approval is for: every parameter, exactly as it will run. */

import { textBlock } from "../text/block.js";
import { diff } from "../text/diff.js";
import { inert } from "../text/inert.js";
import { indented, members, readable, stringOf } from "../text/json.js";
import { h } from "../ui/dom.js";

// More parameters than this are shown as one text, which folds.
const MAX_FIELDS = 24;
const MAX_NAME = 100;
// What the tools that edit files call the old text and the new one.
const EDIT_KEYS = [
  ["old_string", "new_string"],
  ["oldString", "newString"],
  ["old_str", "new_str"],
  ["oldText", "newText"],
];
const PATCH = /^(\*\*\* Begin Patch|diff --git |--- )/;
// These say where a call comes from. The card shows them apart from the call.
const ENVELOPE = ["toolName", "toolCallId", "conversationId", "context"];

/**
 * The fields that make up the call: a tool's parameters, and whatever else the host has sent.
 * @param {string} payload
 * @returns {[string, string][]} Each name, with its value as JSON.
 */
function fieldsOf(payload) {
  const outer = [...members(payload)].filter(([name]) => !ENVELOPE.includes(name));
  const fields = outer.flatMap(([name, value]) => {
    return name === "parameters" && value.startsWith("{") ? [...members(value)] : [[name, value]];
  });
  const names = new Set(fields.map(([name]) => name));
  const tooMany = fields.length > MAX_FIELDS;
  if (tooMany || names.size < fields.length || [...names].some((name) => name.length > MAX_NAME)) {
    return [["payload", payload]];
  }
  return /** @type {[string, string][]} */ (fields);
}

/** @param {string} payload */
export function callView(payload) {
  const views = fieldViews(fieldsOf(payload));
  return h("div", "call", views.length ? views : h("p", "muted", "It has no parameters."));
}

/**
 * @param {[string, string][]} fields
 * @returns {HTMLElement[]}
 */
function fieldViews(fields) {
  const values = new Map(fields);
  const edit = EDIT_KEYS.find((keys) => keys.every((key) => values.get(key)?.startsWith('"')));
  return fields.flatMap(([name, value]) => {
    if (name === edit?.[0]) return [];
    if (name !== edit?.[1]) return [valueView(name, value)];
    const change = diff(readable(values.get(edit[0]) ?? ""), readable(value));
    return [labelled(edit.join(" → "), textBlock(change, "diff"))];
  });
}

/**
 * @param {string} name
 * @param {string} json
 */
function valueView(name, json) {
  const text = readable(json);
  const isText = json.startsWith('"');
  const view = labelled(name, textBlock(text, isText && PATCH.test(text) ? "diff" : "code"));
  view.classList.toggle("literal", !isText);
  view.classList.toggle("short", name !== "command" && text.length <= 24 && !text.includes("\n"));
  return view;
}

/**
 * @param {string} name
 * @param {HTMLElement} block
 */
function labelled(name, block) {
  return h("div", "parameter", h("div", "name", inert(name)), block);
}

/**
 * What plugins have changed since the agent made the call.
 * @param {string} original
 * @param {string} final
 */
export function rewriteView(original, final) {
  const before = new Map(fieldsOf(original));
  const after = new Map(fieldsOf(final));
  const views = [...new Set([...before.keys(), ...after.keys()])].flatMap((name) => {
    const old = readable(before.get(name) ?? "");
    const next = readable(after.get(name) ?? "");
    return old === next ? [] : [labelled(name, textBlock(diff(old, next), "diff"))];
  });
  return h("div", "call", views);
}

/**
 * The folder that the host says it works in.
 * @param {string} payload
 */
export function folderOf(payload) {
  const context = members(members(payload).get("context") ?? "");
  return stringOf(context.get("cwd"));
}

/**
 * The payload with nothing left out. It is drawn when it is opened.
 * @param {string} payload
 * @param {string} id The approval's.
 */
export function wholePayload(payload, id) {
  const details = h("details", "disclosure", h("summary", {}, "The whole payload, as JSON"));
  const save = h("button", { class: "button small", click: download }, "Download");
  const draw = () =>
    details.append(h("div", "stack tight", textBlock(indented(payload)), h("p", {}, save)));
  details.addEventListener("toggle", draw, { once: true });

  function download() {
    const href = URL.createObjectURL(new Blob([payload], { type: "application/json" }));
    h("a", { href, download: `approval-${id}.json` }).click();
    URL.revokeObjectURL(href);
  }

  return details;
}
