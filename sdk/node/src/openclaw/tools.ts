/** Tool calls and their results. */

import type { Decision } from "../protocol/decision.js";
import { type JsonObject, stringify } from "../protocol/json.js";
import { asStored, common, workingDirectory } from "./context.js";
import { type Emit, type Mapping, Refusal } from "./gate.js";
import type { Context } from "./host.js";
import { hold, take } from "./notes.js";

interface ToolCall {
  toolName: string;
  params: JsonObject;
  toolCallId?: string;
  toolKind?: string;
}

interface ToolResult {
  toolName: string;
  args: JsonObject;
  toolCallId?: string;
  cwd?: string;
  isError?: boolean;
  result: { content?: unknown[]; details?: { tool?: { name?: unknown } } | null };
}

interface CallReply {
  params?: JsonObject;
  requireApproval?: object;
}

const MAX_BLOCKS = 200; // OpenClaw withholds a result that middleware returns with more.

// OpenClaw gives each handler of one call the same context object.
const checked = new WeakMap<Context, { call: string; reply: CallReply | undefined }>();

/**
 * A tool call is checked once, and its reply is given before and after all other plugins.
 * OpenClaw applies the last rewrite, but takes none after a plugin has asked for approval.
 */
export const beforeOtherPlugins: Mapping<ToolCall> = {
  async decide(event, context, emit, api) {
    const reply: CallReply | undefined = await toolCall.decide(event, context, emit, api);
    checked.set(context, { call: identity(event), reply });
    // OpenClaw keeps only the first question, so ours here would hide another plugin's.
    return reply?.params && { params: reply.params };
  },
  refuse,
  tellsModel: true,
};

export const afterOtherPlugins: Mapping<ToolCall> = {
  async decide(event, context, emit, api) {
    const earlier = checked.get(context);
    checked.delete(context);
    if (earlier?.call === identity(event)) return earlier.reply;
    return toolCall.decide(event, context, emit, api);
  },
  refuse,
  tellsModel: true,
};

function identity({ toolName, params, toolCallId }: ToolCall): string {
  return stringify([toolName, params, toolCallId]);
}

function refuse(reason: string) {
  return { block: true, blockReason: reason };
}

const toolCall: Mapping<ToolCall> = {
  async decide({ toolName, params, toolCallId, toolKind }, context, emit, api) {
    const decision = await emit("before_tool_call", {
      // Code mode's `exec` takes JavaScript, which a shell guard must not read as a command line.
      toolName: toolKind === "code_mode_exec" ? toolKind : toolName,
      parameters: params,
      toolCallId,
      ...common(context, { cwd: workingDirectory(api, context) }),
    });
    hold(context, decision);
    if (decision.proceed && !decision.rewritten) return undefined;
    // OpenClaw lays a rewrite over the original, so a key that is only left out would come back.
    const removed = Object.fromEntries(Object.keys(params).map((key) => [key, undefined]));
    const rewrite = decision.rewritten && {
      params: { ...removed, ...(withNumbers(decision.payload.parameters) as JsonObject) },
    };
    return { ...rewrite, ...(!decision.proceed && { requireApproval: approval(decision, emit) }) };
  },
};

/** Tool-result middleware: the `after_tool_call` hook can neither stop nor change a result. */
export const toolResult: Mapping<ToolResult> = {
  async decide(event, context, emit) {
    const { toolCallId, cwd, isError, result } = event;
    const decision = await emit("after_tool_call", {
      ...calledTool(event),
      toolCallId,
      result: asStored(result),
      error: isError ? "the tool failed" : undefined,
      ...common(context, { cwd }),
    });
    hold(context, decision);
    const checked = decision.rewritten ? asResult(decision.payload.result ?? "") : result;
    const content = checked.content ?? [];
    const notes = content.length < MAX_BLOCKS ? await take(context) : [];
    if (!notes.length) return decision.rewritten ? { result: checked } : undefined;
    const block = { type: "text", text: notes.join("\n\n") };
    return { result: { ...checked, content: [...content, block] } };
  },
  refuse: (reason) => ({
    result: textResult(`The tool ran, but its result was withheld: ${reason}`, { status: "error" }),
  }),
  tellsModel: true,
};

function asResult(rewritten: unknown): ToolResult["result"] {
  if (Array.isArray((rewritten as JsonObject).content)) return withNumbers(rewritten) as object;
  return textResult(typeof rewritten === "string" ? rewritten : stringify(rewritten), {});
}

/** A tool that Tool Search deferred returns through `tool_call`, which no `match` would expect. */
function calledTool({ toolName, args, result }: ToolResult) {
  // `details` is dropped from a large or failed result. An id is a name, or SOURCE:OWNER:NAME.
  const id = result.details?.tool?.name ?? args.id ?? args.toolId ?? args.name;
  if (toolName !== "tool_call" || typeof id !== "string") return { toolName, parameters: args };
  const input = args.args ?? args.input;
  const isObject = typeof input === "object" && input !== null && !Array.isArray(input);
  return { toolName: id.split(":").at(-1), parameters: isObject ? input : args };
}

function textResult(text: string, details: JsonObject) {
  return { content: [{ type: "text", text }], details };
}

function approval(decision: Decision, emit: Emit) {
  const { asks, payload } = decision;
  const reasons = asks.map(({ plugin, reason }) => `${plugin}: ${reason || "approval is needed"}`);
  return {
    title: cut(`Run ${String(payload.toolName)}?`, 80),
    description: cut(`${cut(reasons.join("; "), 250)}\n${stringify(payload.parameters)}`, 512),
    severity: "warning",
    allowedDecisions: ["allow-once", "deny"], // A plugin asks about one call, not about all.
    async onResolution(answer: string) {
      if (answer === "timeout" || answer === "cancelled") return; // Nobody answered.
      await emit.reportAnswer(decision, answer !== "deny");
    },
  };
}

/** OpenClaw refuses a request for approval whose texts are too long. */
function cut(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length - 1).toWellFormed()}…` : text;
}

/** OpenClaw has no BigInt in its JSON. One that it wrote itself reads back as the same number. */
function withNumbers(value: unknown): unknown {
  JSON.stringify(value, function (this: JsonObject, key, item: unknown) {
    const given = this[key];
    if (typeof given !== "bigint") return item;
    if (String(Number(given)) === String(given)) return null;
    throw new Refusal("a hookgate plugin wrote an integer that OpenClaw cannot hold exactly");
  });
  return JSON.parse(stringify(value));
}
