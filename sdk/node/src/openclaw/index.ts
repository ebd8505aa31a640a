/** The OpenClaw plugin that sends its hooks through a broker. docs/openclaw.md has the mapping. */

import { Gate } from "./gate.js";
import type { Api } from "./host.js";
import { beforeAgentReply, beforeDispatch, messageSending, messageSent } from "./messages.js";
import { beforeAgentRun } from "./model.js";
import { FORWARDABLE, notification } from "./notifications.js";
import { afterOtherPlugins, beforeOtherPlugins, toolResult } from "./tools.js";
import { beforeAgentFinalize, beforePromptBuild, sessionStart } from "./turns.js";

// In OpenClaw the first plugin to claim a message has it, and the last rewrite wins.
const FIRST = 1_000_000;
const LAST = -FIRST;

export default {
  id: "hookgate",
  name: "hookgate",
  register(api: Api): void {
    const gate = new Gate(api);
    gate.on("before_tool_call", beforeOtherPlugins, FIRST);
    gate.on("before_tool_call", afterOtherPlugins, LAST);
    gate.on("message_sending", messageSending, LAST);
    gate.on("before_dispatch", beforeDispatch, FIRST);
    gate.on("before_agent_reply", beforeAgentReply, FIRST);
    gate.on("message_sent", messageSent);
    gate.on("session_start", sessionStart);
    gate.on("before_prompt_build", beforePromptBuild);
    gate.on("before_agent_run", beforeAgentRun);
    gate.on("before_agent_finalize", beforeAgentFinalize);
    gate.on("session_end", notification("session_end", "reason messageCount durationMs"));
    api.registerAgentToolResultMiddleware(gate.handler("tool result", toolResult), {
      runtimes: ["openclaw", "codex"],
    });
    for (const hook of api.pluginConfig?.forward ?? []) {
      const fields = FORWARDABLE.get(hook);
      if (fields) gate.on(hook, notification(`openclaw_${hook}`, fields));
      else
        api.logger.warn(
          `hookgate: forward takes ${[...FORWARDABLE.keys()].join(", ")}; not ${JSON.stringify(hook)}`,
        );
    }
  },
};
