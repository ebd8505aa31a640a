/** What plugins are told of OpenClaw's context. It goes by allow-list: the rest holds secrets. */

import type { JsonObject } from "../protocol/json.js";
import type { Api, Context } from "./host.js";

const ALLOWED = (
  "accountId agentId channelId chatId messageId modelId modelProviderId runId senderId " +
  "sessionId sessionKey trigger workspaceDir"
).split(" ");
const REQUESTER = ["channel", "accountId", "senderId", "senderIsOwner", "roleIds"];

export function pick(source: object, keys: readonly string[]): JsonObject {
  return Object.fromEntries(Object.entries(source).filter(([key]) => keys.includes(key)));
}

/** As OpenClaw would store it. A tool's `details` may hold what the SDK refuses, such as a NaN. */
export function asStored(value: object): JsonObject {
  return JSON.parse(JSON.stringify(value)) as JsonObject;
}

/** A session's key is the one id that all hooks are given. */
export function conversationId(context: Context): string | undefined {
  return context.sessionKey ?? context.sessionId ?? context.conversationId;
}

/** The fields that every payload has. */
export function common(context: Context, more: JsonObject = {}) {
  const { requester } = context;
  return {
    conversationId: conversationId(context),
    context: {
      host: "openclaw",
      ...pick(context, ALLOWED),
      requester: requester ? pick(requester, REQUESTER) : undefined,
      ...more,
    },
  };
}

/** OpenClaw gives `before_tool_call` no directory, so this reads the settings that choose it. */
export function workingDirectory({ runtime }: Api, { agentId, sessionKey }: Context) {
  if (!agentId) return undefined;
  const config = runtime.config.current();
  const session = sessionKey
    ? runtime.agent.session.getSessionEntry({ agentId, sessionKey })
    : undefined;
  return (
    session?.spawnedCwd ??
    config.agents?.entries?.[agentId]?.cwd ??
    config.agents?.defaults?.cwd ??
    session?.spawnedWorkspaceDir ??
    runtime.agent.resolveAgentWorkspaceDir(config, agentId)
  );
}

export function traceparent({ trace }: Context): string | undefined {
  if (!trace?.traceId || !trace.spanId) return undefined;
  return `00-${trace.traceId}-${trace.spanId}-${trace.traceFlags ?? "01"}`;
}
