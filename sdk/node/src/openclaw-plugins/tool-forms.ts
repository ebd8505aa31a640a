/** Any host's tool call, under the names and with the parameters that OpenClaw would use. */

import { isDeepStrictEqual } from "node:util";

import type { Tool } from "../protocol/hooks.js";
import type { JsonObject } from "../protocol/json.js";
import { isObject } from "./turn.js";

export interface ToolEvent extends Tool {
  toolName: string;
  parameters: Readonly<JsonObject>;
  context?: Readonly<JsonObject> | null;
}

// OpenClaw's parameters, each with the names that it has on other hosts.
const CONTENT = ["content", "contents", "file_text", "text", "code"];
const OLD_TEXT = ["oldText", "old_string", "oldString", "old_str", "old_text"];
const NEW_TEXT = ["newText", "new_string", "newString", "new_str", "new_text"];
const QUERY = ["query", "search_term", "searchTerm"];
const PATCH = ["input", "command", "patch", "patchText"];
const FILE_HEADER = /^[^\S\n]*\*\*\* (?:(?:Add|Update|Delete) File|Move to):(.*)/m;

/** A call as the plugin sees it. One that names several files or addresses has a form for each. */
export class Form {
  readonly #given: JsonObject = {};
  /** For each key that was given, the host's parameter that holds the same value. */
  readonly #sources = new Map<string, string>();

  constructor(
    readonly name: string,
    private readonly event: ToolEvent,
    /** Whether the host's tool takes the same parameters as the one that the plugin sees. */
    private readonly isSameTool = name === event.toolName,
  ) {}

  /** `places` are the host's parameters that the value may have come from. */
  give(key: string, value: unknown, places = Object.keys(this.event.parameters)): this {
    this.#given[key] = value;
    const holders = places.filter((name) => this.event.parameters[name] === value);
    const [only] = holders.length === 1 ? holders : [];
    const source = holders.includes(key) ? key : only;
    if (source !== undefined) this.#sources.set(key, source);
    return this;
  }

  /**
   * The host's other parameters stay, for a plugin that searches them all. Its numbers and switches
   * do not, since the same name may have another meaning or unit in OpenClaw.
   */
  get params(): JsonObject {
    const renamed = [...this.#sources.values()];
    const others = Object.entries(this.event.parameters).filter(
      ([key, value]) =>
        this.isSameTool ||
        !(renamed.includes(key) || typeof value === "number" || typeof value === "boolean"),
    );
    return { ...Object.fromEntries(others), ...this.#given };
  }

  /** Turns the plugin's `params` into the host's. `lost` names those that have no place there. */
  changes(params: JsonObject): { changed: JsonObject; lost: string[] } {
    const shown = this.params;
    const changed = new Map<string, unknown>();
    const lost: string[] = [];
    for (const [key, value] of Object.entries(params)) {
      if (isDeepStrictEqual(value, shown[key])) continue;
      const source = this.#sources.get(key);
      const [edit, ...more] = key === "edits" && Array.isArray(value) ? (value as unknown[]) : [];
      const oldSource = this.#sources.get("oldText");
      const newSource = this.#sources.get("newText");
      if (source !== undefined) {
        changed.set(source, value);
      } else if (isObject(edit) && !more.length && oldSource && newSource) {
        changed.set(oldSource, edit.oldText).set(newSource, edit.newText);
      } else if (!Object.hasOwn(this.#given, key) && (this.isSameTool || key in shown)) {
        changed.set(key, value);
      } else if (!key.startsWith("_")) {
        lost.push(key); // A key with a leading underscore is the plugin's own remark.
      }
    }
    return { changed: Object.fromEntries(changed), lost };
  }
}

/** The forms that a matcher asks for. It may also name a tool as its host does. */
export function formsOf(event: ToolEvent, matcher?: string[]): Form[] {
  const matches = ({ name }: Form) => !matcher || matcher.includes(name.toLowerCase());
  const forms = allForms(event).filter(matches);
  return forms.length ? forms : [new Form(event.toolName, event)].filter(matches);
}

function allForms(event: ToolEvent): Form[] {
  const { toolName } = event;
  if (toolName === "code_mode_exec") return [new Form("exec", event, true)];
  const isOpenClaws = event.context?.host === "openclaw" || toolName === "browser";
  const translated = isOpenClaws ? [] : translate(event);
  // OpenClaw calls an MCP tool SERVER__TOOL.
  const own = new Form(toolName.replace(/^mcp__/, ""), event, true);
  return translated.length && !own.name.includes("__") ? translated : [...translated, own];
}

function translate(event: ToolEvent): Form[] {
  switch (event.toolKind) {
    case "shell":
      return event.command === undefined ? [] : [exec(event)];
    case "file_read":
      return (event.paths.length ? event.paths : ["."]).map((path) => onFile("read", path, event));
    case "file_write":
      return /patch/i.test(event.toolName) ? patches(event) : writes(event);
    case "fetch":
      return fetches(event);
    default:
      return [];
  }
}

function exec(event: ToolEvent): Form {
  return new Form("exec", event).give("command", event.command);
}

function fetches(event: ToolEvent): Form[] {
  const query = textUnder(QUERY, event.parameters);
  if (!event.urls.length && query !== undefined) {
    return [new Form("web_search", event).give("query", query, QUERY)];
  }
  return event.urls.map((url) => new Form("web_fetch", event).give("url", url));
}

function onFile(name: string, path: string, event: ToolEvent): Form {
  const form = new Form(name, event).give("path", path);
  const isAsInOpenClaw =
    !event.context?.host && name === event.toolName && "path" in event.parameters;
  // Earlier releases of OpenClaw took `file_path` too, and some plugins read only that.
  return isAsInOpenClaw ? form : form.give("file_path", path);
}

function writes(event: ToolEvent): Form[] {
  const { parameters } = event;
  const content = textUnder(CONTENT, parameters) ?? "";
  const edits = [parameters, parameters.edits, parameters.replacements]
    .flat()
    .filter(isObject)
    .map((edit) => ({ oldText: textUnder(OLD_TEXT, edit), newText: textUnder(NEW_TEXT, edit) }))
    .filter(({ newText }) => newText !== undefined);
  return event.paths.map((path) => {
    if (!edits.length) return onFile("write", path, event).give("content", content, CONTENT);
    const form = onFile("edit", path, event);
    if (!isDeepStrictEqual(edits, parameters.edits)) form.give("edits", edits);
    const newText = textUnder(NEW_TEXT, parameters);
    if (newText === undefined) return form;
    form.give("oldText", textUnder(OLD_TEXT, parameters) ?? "", OLD_TEXT);
    return form.give("newText", newText, NEW_TEXT);
  });
}

/** Some hosts write only by patches, so each file is also a `write` of the lines that it gains. */
function patches(event: ToolEvent): Form[] {
  const patch = textUnder(PATCH, event.parameters);
  if (patch === undefined) return writes(event);
  const added = new Map(event.paths.map((path) => [path, ""]));
  const [, ...parts] = patch.split(FILE_HEADER);
  for (let index = 0; index < parts.length; index += 2) {
    const path = parts[index]?.trim() ?? "";
    const lines = (parts[index + 1] ?? "").split("\n").filter((line) => line.startsWith("+"));
    added.set(path, (added.get(path) ?? "") + lines.map((line) => `${line.slice(1)}\n`).join(""));
  }
  // These forms leave the patch out, or each file would carry a copy of all the others.
  const bare = { ...event, parameters: {} };
  return [
    new Form("apply_patch", event).give("input", patch, PATCH),
    ...[...added].map(([path, text]) => onFile("write", path, bare).give("content", text)),
  ];
}

function textUnder(keys: string[], holder: Readonly<JsonObject>): string | undefined {
  return keys.map((key) => holder[key]).find((value) => typeof value === "string");
}
