/** OpenClaw's observing hooks, and the fields of each that are passed on. */

import type { JsonObject } from "../protocol/json.js";
import { asStored, common, pick } from "./context.js";
import type { Mapping } from "./gate.js";

const MODEL = "runId callId provider model api transport";

/** Those that `forward` may name. A pairing request's `code` is a live secret, and stays out. */
export const FORWARDABLE = new Map(
  Object.entries({
    after_compaction: "messageCount compactedCount tokenCount previousSessionId",
    after_tool_call: "toolName params toolCallId result error durationMs",
    agent_end: "runId success error durationMs",
    before_compaction: "messageCount compactingCount tokenCount",
    before_reset: "reason",
    channel_pairing_requested: "channel senderId accountId",
    cron_changed: "action jobId status error durationMs",
    cron_reconciled: "reason enabled",
    gateway_start: "port",
    gateway_stop: "reason",
    llm_input: "runId provider model prompt systemPrompt imagesCount",
    llm_output: "runId provider model assistantTexts usage",
    message_received: "from content timestamp threadId messageId senderId media",
    model_call_ended: `${MODEL} durationMs outcome errorCategory failureKind timeToFirstByteMs`,
    model_call_started: MODEL,
    skill_changed: "action source occurredAt before after",
    skill_proposal_changed: "eventId sequence action occurredAt proposal",
    subagent_ended: "targetSessionKey targetKind reason outcome error runId endedAt",
    subagent_progress: "phase runId childSessionKey outcome",
    subagent_spawned: "childSessionKey agentId mode runId label resolvedModel resolvedProvider",
  }),
);

export function notification(hook: string, fields: string): Mapping<JsonObject> {
  const keys = fields.split(" ");
  return {
    async decide(event, context, emit) {
      await emit(hook, { ...asStored(pick(event, keys)), ...common(context) });
      return undefined;
    },
  };
}
