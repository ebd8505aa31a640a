// The test behaviour that `hookgate conformance` asks for; see docs/protocol.md.

import { setTimeout as sleep } from "node:timers/promises";

import { answer, ask, block, definePluginEntry } from "hookgate";

function rule({ parameters }) {
  return block("", { rule: parameters.rule });
}

function notes(event) {
  for (const text of event.parameters.notes) event.note(text);
}

function caller(event) {
  return block(event.caller);
}

function labels(event) {
  if (event.labels.has(event.parameters.has)) event.addLabel(event.parameters.add);
}

async function count(event) {
  const { name, per, scope } = event.parameters;
  return block(String(await event.count(name, { per, scope })));
}

async function state(event) {
  const { from, to, scope } = event.parameters;
  const value = await event.state.get(from, { scope });
  if (value === undefined) await event.state.delete(to, { scope });
  else await event.state.set(to, value, { scope });
}

export default definePluginEntry({
  id: process.env.HOOKGATE_PLUGIN_ID ?? "conformance",
  register(api) {
    api.on("before_tool_call", async ({ toolName, parameters }, { signal }) => {
      if (toolName === "block") return block(parameters.reason);
      if (toolName === "ask") return ask(parameters.reason);
      if (toolName === "fail") throw new Error("told to fail");
      if (toolName === "sleep") await sleep(parameters.ms, undefined, { signal });
      if (toolName === "rewrite") {
        parameters.stamp = api.settings.stamp;
        delete parameters.drop;
      }
    });
    api.on("message_received", (event) => answer(event.message));
    for (const optional of [rule, notes, caller, labels, count, state]) {
      api.on("after_tool_call", optional);
    }
  },
});
