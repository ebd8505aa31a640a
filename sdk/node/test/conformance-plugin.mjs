// The test behaviour that `hookgate conformance` asks for; see docs/protocol.md.

import { setTimeout as sleep } from "node:timers/promises";

import { answer, ask, block, definePluginEntry } from "hookgate";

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
  },
});
