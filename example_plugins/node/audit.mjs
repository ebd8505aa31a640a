// An audit plugin: logs tool calls, messages and bindings, and stops what is forbidden.
//
// With a broker running, `npm start` in this folder builds the SDK and runs the plugin.
// Its check of commands reads words, not shell grammar. For real protection, use the
// ready-made guard: builtin = "shell".

import { definePluginEntry } from "hookgate";

const DANGEROUS = /(?:^|[;&|(\n])[ \t]*(sudo|mkfs|rm[ \t]+-(?:rf|fr))\b/i;
const SECRET_KEY = /(api[_-]?key|token)$/i;
const DEFAULT_WORDS = ["confidential"];

/** A copy for the log. The tool still gets the real values. */
function masked(value) {
  if (Array.isArray(value)) return value.map(masked);
  if (typeof value !== "object" || value === null) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [key, SECRET_KEY.test(key) ? "***" : masked(item)]),
  );
}

export default definePluginEntry({
  id: process.env.HOOKGATE_PLUGIN_ID ?? "node_audit",
  name: "Audit",
  version: "1.0.0",
  register(api) {
    function checkCommand({ command }) {
      if (command === undefined) return { block: true, reason: "the command cannot be read" };
      const found = DANGEROUS.exec(command);
      if (found) return { block: true, reason: `${found[1]} is not allowed` };
    }

    function checkMessage({ message }) {
      const text = message.text?.toLowerCase() ?? "";
      const words = api.settings.words ?? DEFAULT_WORDS;
      if (words.some((word) => text.includes(word.toLowerCase()))) {
        return { cancel: true, reason: "the message holds prohibited content" };
      }
    }

    function log(event, decision, { eventId, hook }) {
      api.logger.info(`${eventId} ${hook} ${decision.outcome}`, masked(event));
    }

    api.guard("before_tool_call", checkCommand, { priority: 50, toolKinds: "shell" });
    api.guard("message_sending", checkMessage, { priority: 50 });
    // Observers get every decision, even when another plugin blocks before this one's turn.
    api.observe("before_tool_call", log);
    api.observe("message_sending", log);
    api.onConversationBindingResolved(({ conversationId, agentId, channelId }) => {
      api.logger.info("conversation bound", { conversationId, agentId, channelId });
    });
  },
});
