// A plugin as one is written for OpenClaw. It knows nothing of hookgate.

import { appendFileSync } from "node:fs";

import { definePluginEntry, type OpenClawPluginApi } from "openclaw/plugin-sdk/plugin-entry";

import { hide, Word } from "./words.js";

const note = (...values: unknown[]) => appendFileSync("notes", `${JSON.stringify(values)}\n`);

export default definePluginEntry({
  id: "house-rules",
  register(api: OpenClawPluginApi) {
    const { word, tone } = api.pluginConfig;

    api.on(
      "before_tool_call",
      ({ params }, ctx) => {
        const command: string = params.command;
        if (command.includes(word)) return { block: true, blockReason: `Not that (${tone}).` };
        if (command.includes("whose")) return { block: true, blockReason: ctx.sessionKey };
        if (command.includes("throw")) throw new Error("broken");
        if (command.includes("text flag")) return { block: "true" };
        if (command.includes("in place")) params.command = "edited";
        if (command.includes("sandbox")) return { params: { host: "sandbox" } };
        if (command.includes("confirm")) return { params: { ask: "always", _why: "risky" } };
        if (command.includes("slowly")) return { params: { command: `nice ${command}` } };
        if (command.includes("deploy")) {
          const onResolution = (answer: string) => note(command, answer);
          return { requireApproval: { title: "Deploy", description: "It is live.", onResolution } };
        }
        if (command.includes(Word.Draft)) {
          return { params: { command: command.replace(Word.Draft, Word.Final) } };
        }
        return { block: false };
      },
      { matcher: ["exec"], priority: 10 },
    );
    api.on(
      "before_tool_call",
      (event) => event.params.command.includes("first") && { block: true, blockReason: "First." },
      { matcher: ["EXEC"], priority: 20.5 },
    );
    api.on("before_tool_call", () => new Promise(() => {}), { matcher: ["hang"], timeoutMs: 50 });
    api.on("before_tool_call", ({ toolName, params }, ctx) => {
      if (toolName === "write" && params.path.endsWith(".lock")) {
        return { block: true, blockReason: "Not that file." };
      }
      if (JSON.stringify(params).includes("show")) {
        return { block: true, blockReason: JSON.stringify([toolName, params]) };
      }
      if (toolName === "edit") return { params: JSON.parse(hide(JSON.stringify(params))) };
      try {
        if (toolName === "extension") ctx.getSessionExtension("x");
      } catch {
        // It goes on without the value.
      }
    });

    api.on("tool_result_persist", ({ message }) => {
      const content = message.content.map((block) => ({ ...block, text: hide(block.text) }));
      return { message: { ...message, content } };
    });
    api.on("message_sending", async ({ content }) => {
      if (content.includes(word)) return { cancel: true, cancelReason: "Not that text." };
      return { content: hide(content) };
    });
    api.on("before_dispatch", ({ content }) => ({ handled: content === "ping", text: "pong" }));
    api.on("reply_payload_sending", ({ payload }) => {
      if (payload.text === "private") return { cancel: true, reason: "Not that reply." };
      if (payload.text === "picture") return { payload: { text: "No pictures." } };
    });
    api.on("before_agent_reply", ({ cleanedBody }) => {
      if (cleanedBody === "hours") return { handled: true, reply: { text: "Nine to five." } };
    });
    api.on("before_agent_run", ({ prompt }) => {
      if (prompt === "null") return null;
      if (!prompt.includes(word)) return { outcome: "pass" };
      return { outcome: "block", reason: "private", message: "Not that prompt." };
    });
    api.on("before_prompt_build", () => ({ prependContext: "The tide is low." }));
    api.on("before_agent_finalize", ({ stopHookActive }) =>
      stopHookActive ? { action: "continue" } : { action: "revise", reason: "Water the plants." },
    );

    api.on("after_tool_call", (event) => note("after", event.toolName, event.params, event.result));
    api.on("message_received", (event, ctx) => note("received", event.content, ctx.channelId));
    api.on("message_sent", (event) => note("sent", event.content, event.success));
    api.on("session_start", (event) => note("session", event.sessionId));
    api.on("llm_input", (event) => note("input", event.model, event.prompt));
    api.on("llm_output", (event) => note("output", event.assistantTexts));
    api.on("agent_end", (event) => note("end", event.success));
    api.on("session_end", (event) => note("session over", event.sessionId));
    api.on("gateway_start", () => note("started"));
    api.on("gateway_stop", () => note("stopped"));
  },
});
