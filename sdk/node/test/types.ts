// Compiled by `npm run lint`, never run. An expected error that does not occur is an error too.

import { answer, ask, block, Client, definePluginEntry } from "hookgate";

declare module "hookgate" {
  interface Hooks {
    before_deploy: { payload: { service: string }; verdict: { block: boolean } };
  }
}

definePluginEntry({
  id: "typed",
  register(api) {
    api.on("before_tool_call", async (event, { signal }) => {
      event.parameters.safe = event.toolName.length > 0 && !signal.aborted;
      if (event.command?.includes("sudo")) return ask("sure?");
    });
    api.registerHook("message_sending", (event) => ({ cancel: event.message.text === "x" }));
    api.on("message_received", () => answer({ text: "hello" }));
    api.on("before_deploy", (event) => ({ block: event.service.startsWith("db") }));
    api.observe("after_tool_call", (event, decision) => {
      api.logger.info(event.toolKind, { name: decision.payload.toolName });
    });
    api.onConversationBindingResolved((binding) => void binding.agentId.length);

    // @ts-expect-error: a message has no tool
    api.on("message_sending", (event) => void event.toolName);
    // @ts-expect-error: only the parameters may be rewritten
    api.on("before_tool_call", (event) => void (event.toolName = "other"));
    // @ts-expect-error: not a verdict
    api.on("before_tool_call", () => true);
    // @ts-expect-error: this hook cannot ask
    api.on("message_sending", () => ask());
    // @ts-expect-error: a guard cannot answer
    api.guard("message_received", () => answer(1));
    // @ts-expect-error: a notification has no verdicts
    api.on("session_start", () => block());
  },
});

const client = new Client();
const decision = await client.emit("message_sending", { message: { text: "hi" } });
decision.payload.message.text?.trim();
// @ts-expect-error: the parameters are required
await client.emit("before_tool_call", { toolName: "exec" });
