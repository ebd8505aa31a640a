/**
 * The first request of a run. OpenClaw lets a plugin block that one, and change none.
 * It only reports the later requests and the responses, so plugins do not see those.
 */

import type { JsonObject } from "../protocol/json.js";
import type { ModelMessage } from "../protocol/model.js";
import { asStored, common } from "./context.js";
import { type Mapping, Refusal } from "./gate.js";
import { hold } from "./notes.js";

interface Block extends JsonObject {
  type?: string;
  text?: string;
  id?: string;
  name?: string;
  arguments?: JsonObject;
}

interface Stored extends JsonObject {
  role?: string;
  content?: string | Block[];
  toolCallId?: string;
  toolName?: string;
}

interface Run {
  prompt: string;
  systemPrompt?: string;
  messages?: Stored[];
}

export const beforeAgentRun: Mapping<Run> = {
  async decide({ prompt, systemPrompt, messages = [] }, context, emit) {
    if (!(await emit.wants("before_model_call"))) return undefined;
    const request = asStored({
      messages: [...messages.map(show), { role: "user", text: prompt }],
      system: systemPrompt,
    });
    const model = typeof context.modelId === "string" ? context.modelId : "";
    const decision = await emit("before_model_call", { model, request, ...common(context) });
    if (decision.rewritten) {
      throw new Refusal(
        "a hookgate plugin rewrote the request to the model, which OpenClaw cannot apply. " +
          "If this conversation holds a credential, start another with /new",
      );
    }
    hold(context, decision);
    return undefined;
  },
  refuse: (reason) => ({ outcome: "block", reason, message: reason }),
  tellsSender: true,
};

function show(message: Stored): ModelMessage {
  const { role, content, toolCallId, toolName } = message;
  if (role === "toolResult") {
    return { role: "tool", toolResults: [{ toolCallId, toolName, result: content }] };
  }
  // A summary, or a command that the user ran, has fields of its own in place of content.
  if (content === undefined) return { role: "user", parts: [message] };
  const blocks: Block[] = typeof content === "string" ? [{ type: "text", text: content }] : content;
  const texts = blocks.filter(({ type }) => type === "text");
  const calls = blocks.filter(({ type }) => type === "toolCall");
  const parts = blocks.filter(({ type }) => type !== "text" && type !== "toolCall");
  const shown: ModelMessage = { role: role === "assistant" || role === "system" ? role : "user" };
  if (texts.length) shown.text = texts.map(({ text }) => text).join("\n");
  if (parts.length) shown.parts = parts;
  if (calls.length) {
    shown.toolCalls = calls.map((call) => ({
      toolName: call.name ?? "",
      parameters: call.arguments ?? {},
      toolCallId: call.id,
    }));
  }
  return shown;
}
