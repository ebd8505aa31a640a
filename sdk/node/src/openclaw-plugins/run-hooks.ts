/** OpenClaw's hooks on a session, on an agent's run and on its model. */

import type { JsonObject } from "../protocol/json.js";
import type { ModelMessage, ModelRequest } from "../protocol/model.js";
import { block, type Verdict } from "../protocol/verdicts.js";
import { counterpart, isObject, joined, type Turn } from "./turn.js";

/** A prompt comes without the conversation before it. */
const HISTORY = { messages: [] };
const BY_USER = { trigger: "user" };

function session({ context }: Turn): JsonObject {
  return { sessionId: context.sessionId, sessionKey: context.sessionKey, runId: context.runId };
}

export const sessionStart = counterpart("session_start", "observer", async (_event, turn) => {
  await turn.invoke({ ...session(turn), resumedFrom: turn.call.payload.resumedFrom });
  return undefined;
});

export const sessionEnd = counterpart("session_end", "observer", async (_event, turn) => {
  const { reason = turn.context.reason, messageCount, durationMs } = turn.call.payload;
  await turn.invoke({ ...session(turn), reason, messageCount, durationMs }, { messageCount: 0 });
  return undefined;
});

/** The texts that a plugin adds to a prompt reach the model as notes. */
export const promptContext = counterpart("message_received", "editor", async (event, turn) => {
  const prompt = event.message.text ?? "";
  const fields = { prompt, currentUserMessage: prompt, queuedInjections: [] };
  const result = await turn.invoke(fields, HISTORY, BY_USER);
  for (const key of ["systemPrompt", "toolsAllow", "modelOverride", "providerOverride"]) {
    if (result[key] !== undefined) turn.shared.gaps.use(`result.${key}`);
  }
  const { prependSystemContext, appendSystemContext, prependContext, appendContext } = result;
  for (const text of [prependSystemContext, appendSystemContext, prependContext, appendContext]) {
    if (joined(text)) turn.call.note(joined(text));
  }
  return undefined;
});

export const runOnPrompt = counterpart("message_received", "gate", async ({ message }, turn) => {
  const { channelId, accountId, senderId } = turn.context;
  const fields = { prompt: message.text ?? "", channelId, accountId, senderId };
  return runVerdict(await turn.invoke(fields, HISTORY, BY_USER));
});

/** A request that ends with the user's message is the first of a run. */
export const runOnRequest = counterpart("before_model_call", "gate", async ({ request }, turn) => {
  if (request.messages.at(-1)?.role !== "user") return undefined;
  const { prompt, history } = split(request);
  return runVerdict(await turn.invoke({ prompt, messages: history, systemPrompt: request.system }));
});

/** OpenClaw shows the user a block's `message`, and keeps its `reason` private. */
function runVerdict(result: JsonObject): Verdict | undefined {
  const keys = Object.keys(result);
  if (!keys.length || (result.outcome === "pass" && keys.length === 1)) return undefined;
  if (result.outcome !== "block") throw new TypeError("before_agent_run gave no valid outcome");
  return block(joined(result.message));
}

export const beforeAgentFinalize = counterpart("before_stop", "editor", async (event, turn) => {
  const fields = {
    ...session(turn),
    cwd: turn.context.cwd,
    stopHookActive: event.attempt > 1,
    lastAssistantMessage: event.message?.text,
  };
  const { action, reason, retry } = await turn.invoke(fields, HISTORY);
  if (action !== "revise") return undefined;
  const { instruction, maxAttempts } = isObject(retry) ? retry : ({} as JsonObject);
  if (typeof maxAttempts === "number" && event.attempt > maxAttempts) return undefined;
  return block(joined(reason, instruction));
});

export const agentEnd = counterpart("before_stop", "observer", async (_event, turn) => {
  if (turn.decision?.proceed) await turn.invoke({ ...session(turn), success: true }, HISTORY);
  return undefined;
});

function modelCall(model: string, turn: Turn): JsonObject {
  const { runId = turn.call.eventId, modelProviderId, host } = turn.context;
  return { ...session(turn), runId, model, provider: modelProviderId ?? host ?? "" };
}

export const llmInput = counterpart("before_model_call", "observer", async (event, turn) => {
  if (!turn.decision?.proceed) return undefined;
  const { system: systemPrompt, tools } = event.request;
  const { prompt, history: historyMessages } = split(event.request);
  const fields = { ...modelCall(event.model, turn), prompt, systemPrompt, historyMessages, tools };
  await turn.invoke(fields, { imagesCount: 0 });
  return undefined;
});

export const llmOutput = counterpart("after_model_call", "observer", async (event, turn) => {
  const { text } = event.response;
  const [lastAssistant] = stored({ ...event.response, role: "assistant" });
  const assistantTexts = text ? [text] : [];
  await turn.invoke({ ...modelCall(event.model, turn), assistantTexts, lastAssistant });
  return undefined;
});

/** The user's new message, if the request ends with one, and the messages before it. */
function split({ messages }: ModelRequest): { prompt: string; history: JsonObject[] } {
  const last = messages.at(-1);
  if (last?.role !== "user") return { prompt: "", history: messages.flatMap(stored) };
  return { prompt: last.text ?? "", history: messages.slice(0, -1).flatMap(stored) };
}

/** A message as OpenClaw stores it, where each tool's result is a message of its own. */
function stored({ role, text, toolCalls = [], toolResults = [] }: ModelMessage): JsonObject[] {
  const results = toolResults.map(({ toolCallId, toolName, result }) => {
    const content = typeof result === "string" ? [{ type: "text", text: result }] : result;
    return { role: "toolResult", toolCallId, toolName, content };
  });
  const calls = toolCalls.map(({ toolCallId, toolName, parameters }) => {
    return { type: "toolCall", id: toolCallId, name: toolName, arguments: parameters };
  });
  const content = text ? [{ type: "text", text }, ...calls] : calls;
  return content.length ? [...results, { role, content }] : results;
}
