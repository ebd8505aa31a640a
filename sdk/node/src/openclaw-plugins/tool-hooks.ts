/** OpenClaw's hooks on tool calls and their results. */

import { isDeepStrictEqual } from "node:util";

import { type JsonObject, stringify } from "../protocol/json.js";
import { ask, block } from "../protocol/verdicts.js";
import type { Listener } from "./resolutions.js";
import { type Form, formsOf, type ToolEvent } from "./tool-forms.js";
import { counterpart, isObject, joined, type Turn } from "./turn.js";

type IdentifiedEvent = ToolEvent & { toolCallId?: string | null };

const NEVER_RUN = ["description", "explanation", "justification", "cwd", "workdir", "session_id"];

export const beforeToolCall = counterpart("before_tool_call", "gate", async (event, turn) => {
  const { matcher } = turn.registration;
  if ((!matcher || matcher.includes("exec")) && hidesItsCommand(event)) {
    return block("the call holds no command as text, so an OpenClaw plugin cannot check it");
  }
  const questions = new Set<string>();
  for (const form of formsOf({ ...event }, matcher)) {
    const fields = identity(form, event, turn);
    const paths = form.name === "apply_patch" ? { derivedPaths: event.paths } : {};
    const result = await turn.invoke({ ...fields, ...paths, params: form.params }, {}, fields);
    if (turn.isSet(result, "block")) return block(joined(result.blockReason));
    if (result.requireApproval) questions.add(question(result.requireApproval, turn));
    if (result.params === undefined || result.params === null) continue;
    if (!isObject(result.params)) throw new TypeError("params must be an object");
    const params = { ...result.params };
    // OpenClaw's `exec` asks its user if it has this parameter. No other host's shell would.
    if (form.name === "exec" && params.ask === "always" && turn.context.host !== "openclaw") {
      questions.add("the plugin wants a person to confirm this command");
      delete params.ask;
    }
    const { changed, lost } = form.changes(params);
    if (lost.length) {
      const keys = lost.join(", ");
      return block(`a plugin changed ${keys}, which cannot be changed in ${event.toolName}`);
    }
    event.parameters = { ...event.parameters, ...changed };
  }
  // An ask has no rule, so no grant can cover the plugin's other questions.
  return questions.size ? ask([...questions].join("; ")) : undefined;
});

/** A call such as {"restart": true} runs nothing. Text under an unknown name might be run. */
function hidesItsCommand({ toolKind, command, parameters, context }: ToolEvent): boolean {
  if (toolKind !== "shell" || command !== undefined || context?.host === "openclaw") return false;
  return Object.entries(parameters).some(
    ([key, value]) =>
      value && !NEVER_RUN.includes(key) && ["string", "object"].includes(typeof value),
  );
}

/** The fields that both the event and the context have. */
function identity(form: Form, { toolName, toolCallId }: IdentifiedEvent, turn: Turn): JsonObject {
  const toolKind = toolName === "code_mode_exec" ? toolName : undefined;
  return { toolName: form.name, toolKind, toolCallId, runId: turn.context.runId };
}

function question(request: object, turn: Turn): string {
  const { title, description, onResolution } = request as JsonObject;
  if (typeof onResolution === "function") {
    turn.shared.resolutions.add(turn.call.eventId, onResolution as Listener);
  }
  return [joined(title), joined(description)].filter(Boolean).join(": ");
}

export const afterToolCall = counterpart("after_tool_call", "observer", async (event, turn) => {
  const result = event.result === undefined ? undefined : asToolResult(event.result);
  const error = event.error ?? (event.failed ? "the tool failed" : undefined);
  for (const form of formsOf(event, turn.registration.matcher)) {
    const fields = identity(form, event, turn);
    await turn.invoke({ ...fields, params: form.params, result, error }, {}, fields);
  }
  return undefined;
});

/** The message that the plugin returns, or edits in place, becomes the result. */
export const toolResultPersist = counterpart("after_tool_call", "editor", async (event, turn) => {
  const fields = { toolName: formsOf(event)[0]?.name, toolCallId: event.toolCallId ?? undefined };
  const { content, details } = asToolResult(event.result ?? event.error ?? "");
  const shown = { role: "toolResult", ...fields, content, details, isError: event.failed };
  const copy: JsonObject = structuredClone(shown);
  const result = await turn.invokeOn({ ...fields, message: copy }, fields);
  const message = isObject(result.message) ? result.message : copy;
  if (isDeepStrictEqual([message.content, message.details], [content, details])) return undefined;
  if (event.result === undefined || event.result === null) {
    return block("a plugin changed the tool's error, which cannot be changed");
  }
  event.result = hasBlocks(event.result)
    ? { ...event.result, content: message.content, details: message.details }
    : withTexts(event.result, message.content);
  return undefined;
});

function hasBlocks(result: unknown): result is { content: unknown[]; details?: unknown } {
  return isObject(result) && Array.isArray(result.content);
}

/** Each text in another host's result is one block, so that an edit can be put back in its place. */
function asToolResult(result: unknown): { content: unknown[]; details?: unknown } {
  if (hasBlocks(result)) return result;
  const content: unknown[] = [];
  mapTexts(result, (text) => content.push({ type: "text", text }));
  return { content };
}

/** The result in its own shape if the blocks still fit it, or else their text alone. */
function withTexts(result: unknown, content: unknown): unknown {
  const texts = [content ?? []].flat().map((part: unknown) => {
    const text = isObject(part) ? part.text : part;
    return typeof text === "string" ? text : stringify(part);
  });
  if (texts.length !== asToolResult(result).content.length) return texts.join("\n");
  const remaining = texts.values();
  return mapTexts(result, () => remaining.next().value);
}

/** Leaves out empty texts, and those that say what type of thing an object is. */
function mapTexts(value: unknown, change: (text: string) => unknown): unknown {
  if (typeof value === "string") return value && change(value);
  if (Array.isArray(value)) return value.map((item) => mapTexts(item, change));
  if (!isObject(value)) return value;
  const isTag = (key: string, item: unknown) => key === "type" && item === "text";
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [
      key,
      isTag(key, item) ? item : mapTexts(item, change),
    ]),
  );
}
