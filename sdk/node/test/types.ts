// Compiled by `npm run lint`, never run. An expected error that does not occur is an error too.

import { answer, ask, block, Client, definePluginEntry } from "hookgate";

declare module "hookgate" {
  interface Hooks {
    order_changed: { payload: { state: string }; verdict: { block: boolean } };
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
    api.guard("before_tool_call", async (event) => {
      event.addLabel("seen");
      const visits = await event.state.get<number>("visits", { scope: "caller" });
      await event.state.set("visits", (visits ?? 0) + 1, { scope: "caller" });
      return { block: event.labels.has("private") || (await event.count("n", { per: 60 })) > 20 };
    });
    api.on("order_changed", (event, { state }) => state.set("last", event.state.trim()));

    // @ts-expect-error: a count must be awaited
    api.guard("before_tool_call", (event) => ({ block: event.count("n", { per: 60 }) > 20 }));
    // @ts-expect-error: there is no such scope
    api.on("session_end", (event) => event.state.delete("visits", { scope: "user" }));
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
