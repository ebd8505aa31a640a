/**
 * Catches reads of names that do not exist. JavaScript would give `undefined` for them, and a
 * guard that tests `undefined` passes everything.
 *
 * A name that can only be a mistake throws: another spelling of a real field, or a name from
 * OpenClaw's own plugin API. Any other unknown field gets a warning, since a host may add fields.
 */

import { PAYLOAD_FIELDS } from "../protocol/hook-table.js";
import { type AnyFunction, callerOf, show, type Warnings } from "./warnings.js";

/** The fields of all built-in events together, since one handler may serve several hooks. */
const FIELDS = new Set([
  ...[...PAYLOAD_FIELDS.values()].flat(),
  ...["toolKind", "command", "paths", "urls", "failed", "cwd", "project", "caller", "note"],
  ...["labels", "addLabel", "count", "state"],
]);

/** What the language and common libraries look for on any object. */
// prettier-ignore
const PROBES = new Set([
  "then", "toJSON", "length", "inspect", "nodeType", "href", "$$typeof", "asymmetricMatch",
]);

/** OpenClaw's names, each with what to read here instead. */
const OPENCLAW_EVENT = new Map([
  ["params", "event.parameters"],
  ["derivedPaths", "event.paths"],
  ["content", "event.message.text"],
  ["success", "event.error"],
  ["from", "event.context"],
  ["to", "event.context"],
  ["senderId", "event.context"],
  ["sessionId", "event.conversationId"],
  ["sessionKey", "event.conversationId"],
]);
const OPENCLAW_BINDING = new Set(["status", "decision", "binding", "request"]);
const OPENCLAW_CONTEXT = {
  "event.conversationId": ["sessionKey", "sessionId", "conversationId"],
  "event.toolName": ["toolName"],
  "event.toolKind": ["toolKind", "toolInputKind"],
  "event.toolCallId": ["toolCallId"],
  "event.channel": ["channel", "channelId"],
  "the second argument's signal": ["abortSignal"],
  "the second argument's traceparent": ["trace", "traceId", "spanId", "parentSpanId"],
  // prettier-ignore
  "event.context": [
    "accountId", "agentId", "callDepth", "getSessionExtension", "messageId", "replyToBody",
    "replyToId", "replyToIdFull", "replyToIsQuote", "replyToSender", "requester", "runId",
    "senderId", "workspaceDir",
  ],
};
const OPENCLAW_API = {
  "api.settings in a handler, or api.onSettings": ["pluginConfig", "config"],
  "a value of your own": ["runtime", "registrationMode", "rootDir", "source"],
};

/** The misreads of one call to a handler, or of one `register`. */
export class Misreads {
  #first: TypeError | undefined;

  constructor(private readonly warnings: Warnings) {}

  /** Fails the call even if the plugin caught the error, for it then went on without the value. */
  rethrow(): void {
    if (this.#first) throw this.#first;
  }

  /** `getter` is the running function that the plugin's read has called. */
  refuse(name: string, instead: string, getter: AnyFunction): never {
    this.fail(`${name} does not exist in hookgate: use ${instead}`, getter);
  }

  /** Throws for a read that has no right value. */
  fail(problem: string, getter: AnyFunction): never {
    const message = `${show(callerOf(getter))}: ${problem}`;
    this.warnings.add(message);
    const error = new TypeError(message);
    this.#first ??= error;
    throw error;
  }

  /** Warns that a host sends a field with the name of one of the event's own. */
  hiddenField(key: string, getter: AnyFunction): void {
    this.warnings.addOnce(
      `payload.${key}`,
      () =>
        `${show(callerOf(getter))}: event.${key} is hookgate's, and hides the host's field; ` +
        `read \`${key}\` or \`payload.${key}\` of the handler's last argument`,
    );
  }

  missingField(hook: string, payload: object, key: string, getter: AnyFunction): void {
    if (FIELDS.has(key) || PROBES.has(key)) return;
    const isBuiltIn = PAYLOAD_FIELDS.has(hook);
    const instead = isBuiltIn ? builtInField(hook, key) : respelt(key, Object.keys(payload));
    if (instead) this.refuse(`event.${key}`, instead, getter);
    if (!isBuiltIn) return;
    this.warnings.addOnce(
      `event.${key}`,
      () =>
        `${show(callerOf(getter))}: event.${key} is not a field of ${hook}; ` +
        `if only some hosts send it, first test ${JSON.stringify(key)} in event`,
    );
  }
}

function builtInField(hook: string, key: string): string | undefined {
  if (hook === "conversation_binding_resolved" && OPENCLAW_BINDING.has(key)) {
    return "event.conversationId, event.agentId or event.channelId";
  }
  if (key === "tool_input" || key === "toolInput") return "event.parameters";
  return OPENCLAW_EVENT.get(key) ?? respelt(key, [...FIELDS]);
}

/** The field that `key` spells in another way, as `tool_name` spells `toolName`. */
function respelt(key: string, fields: string[]): string | undefined {
  const letters = (name: string) => name.replaceAll("_", "").toLowerCase();
  const wanted = letters(key);
  // A leading underscore marks a library's probe, such as `_context`.
  const field = key.startsWith("_") ? undefined : fields.find((name) => letters(name) === wanted);
  return field && `event.${field}`;
}

/** Makes OpenClaw's names throw on the objects of a class: a handler's second argument. */
export function refuseOpenClawContext<T extends object>(
  prototype: T,
  misreadsOf: (call: T) => Misreads,
) {
  refuseNames(prototype, "ctx", OPENCLAW_CONTEXT, misreadsOf);
}

export function refuseOpenClawApi(api: object, misreads: Misreads): void {
  refuseNames(api, "api", OPENCLAW_API, () => misreads);
}

function refuseNames<T extends object>(
  target: T,
  label: string,
  table: Record<string, string[]>,
  misreadsOf: (owner: T) => Misreads,
): void {
  for (const [instead, names] of Object.entries(table)) {
    for (const name of names) {
      const get = function (this: T): never {
        return misreadsOf(this).refuse(`${label}.${name}`, instead, get);
      };
      // A plugin may keep a value of its own under the name.
      const set = function (this: T, value: unknown): void {
        Object.defineProperty(this, name, { value, writable: true, enumerable: true });
      };
      Object.defineProperty(target, name, { get, set, configurable: true });
    }
  }
}
