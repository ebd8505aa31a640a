/** Shows the call that an approval is for: every parameter, exactly as it will run. */

import { textBlock } from "../text/block.js";
import { diff } from "../text/diff.js";
import { inert } from "../text/inert.js";
import { indented, items, members, readable, stringOf } from "../text/json.js";
import { h } from "../ui/dom.js";

// More parameters than this are shown as one text, which folds.
const MAX_FIELDS = 24;
const MAX_EDIT_FIELDS = 4;
const MAX_NAME = 100;
const SHORT_VALUE = 24;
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

/** @typedef {Map<string, string>} Fields Each name, with its value as JSON. */

/**
 * The fields that make up the call: a tool's parameters, and whatever else the host has sent.
 * If they cannot be shown clearly one by one, the payload is the only field.
 * @param {string} payload
 * @returns {Fields}
 */
function fieldsOf(payload) {
  const others = members(payload);
  const parameters = members(others.get("parameters") ?? "");
  if (others.get("parameters")?.startsWith("{")) others.delete("parameters");
  for (const name of ENVELOPE) others.delete(name);

  const whole = new Map([["payload", payload]]);
  if (parameters.size + others.size > MAX_FIELDS) return whole;
  const fields = new Map([...parameters, ...others]);
  const sharesName = fields.size < parameters.size + others.size;
  return sharesName || hasLongName(fields) ? whole : fields;
}

/** @param {Fields} fields */
function hasLongName(fields) {
  return [...fields.keys()].some((name) => name.length > MAX_NAME);
}

/** @param {string} payload */
export function callView(payload) {
  const views = fieldViews(fieldsOf(payload));
  return h("div", "call", views.length ? views : h("p", "muted", "It has no parameters."));
}

/**
 * The names of the old and the new text, if these fields are an edit.
 * @param {Fields} fields
 */
function editKeys(fields) {
  return EDIT_KEYS.find((keys) => keys.every((key) => fields.get(key)?.startsWith('"')));
}

/**
 * @param {Fields} fields
 * @returns {HTMLElement[]}
 */
function fieldViews(fields) {
  const [oldKey, newKey] = editKeys(fields) ?? [];
  return [...fields].flatMap(([name, json]) => {
    if (name === oldKey) return [];
    if (oldKey && name === newKey) {
      return [changeView(`${oldKey} → ${newKey}`, fields.get(oldKey) ?? "", json)];
    }
    return [(name === "edits" && editsView(json)) || valueView(name, json)];
  });
}

/**
 * A short list of edits, each as a diff. Null for any other value.
 * @param {string} json
 */
function editsView(json) {
  const list = items(json);
  if (list.length === 0 || list.length > MAX_FIELDS) return null;
  const edits = list.map(members);
  const isPlainEdit = (/** @type {Fields} */ edit) =>
    editKeys(edit) && edit.size <= MAX_EDIT_FIELDS && !edit.has("edits") && !hasLongName(edit);
  if (!edits.every(isPlainEdit)) return null;
  return labelled("edits", h("div", "call edits", edits.flatMap(fieldViews)));
}

/**
 * Two strings are compared as text, and anything else as JSON.
 * @param {string} name
 * @param {string} before JSON, or empty if there was no such field.
 * @param {string} after
 */
function changeView(name, before, after) {
  const asText = before.startsWith('"') && after.startsWith('"') ? readable : indented;
  return labelled(name, textBlock(diff(asText(before), asText(after)), "diff"));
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
  const isShort = text.length <= SHORT_VALUE && !text.includes("\n");
  if (name === "command") view.classList.add("command");
  else if (isShort) view.classList.add("short");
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
  const before = fieldsOf(original);
  const after = fieldsOf(final);
  const views = [...new Set([...before.keys(), ...after.keys()])].flatMap((name) => {
    const old = before.get(name) ?? "";
    const next = after.get(name) ?? "";
    return old === next || indented(old) === indented(next) ? [] : [changeView(name, old, next)];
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
