/** The part of OpenClaw's plugin API that the bridge uses, so that it imports nothing from there. */

import type { JsonObject } from "../protocol/json.js";

export interface Settings {
  address?: string;
  timeoutMs?: number;
  waitMs?: number;
  tokenFile?: string;
  caFile?: string;
  certFile?: string;
  keyFile?: string;
  forward?: string[];
}

/** The operator's `plugins.entries.hookgate.hooks`. */
interface HookPolicy {
  allowConversationAccess?: boolean;
  timeoutMs?: number;
  timeouts?: Record<string, number | undefined>;
}

interface Config {
  agents?: {
    defaults?: { cwd?: string };
    entries?: Record<string, { cwd?: string } | undefined>;
  };
  plugins?: { entries?: { hookgate?: { hooks?: HookPolicy } } };
}

/** The second argument of a hook. It may hold much more, OpenClaw's whole config included. */
export interface Context extends JsonObject {
  agentId?: string;
  sessionKey?: string;
  sessionId?: string;
  conversationId?: string;
  channel?: string;
  channelId?: string;
  trigger?: string;
  trace?: { traceId?: string; spanId?: string; traceFlags?: string };
  abortSignal?: AbortSignal;
}

export type HookHandler<Event> = (event: Event, context: Context) => Promise<object | undefined>;

export interface Api {
  pluginConfig?: Settings;
  config: Config;
  logger: { warn(message: string): void };
  runtime: {
    config: { current(): Config };
    agent: {
      resolveAgentWorkspaceDir(config: Config, agentId: string): string;
      session: {
        getSessionEntry(key: {
          agentId: string;
          sessionKey: string;
        }): { spawnedCwd?: string; spawnedWorkspaceDir?: string } | undefined;
      };
    };
  };
  on(hook: string, handler: HookHandler<never>, options: JsonObject): void;
  registerAgentToolResultMiddleware(handler: HookHandler<never>, options: JsonObject): void;
}
