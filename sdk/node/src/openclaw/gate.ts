/** Asks the broker on a hook's behalf. Whatever goes wrong becomes that hook's way to say no. */

import { Client } from "../client/client.js";
import type { Decision } from "../protocol/decision.js";
import { messageOf } from "../protocol/errors.js";
import type { BuiltInHooks } from "../protocol/hook-table.js";
import type { JsonObject } from "../protocol/json.js";
import { traceparent } from "./context.js";
import type { Api, Context, HookHandler, Settings } from "./host.js";
import { notesOf, take, withNotes } from "./notes.js";

const TIMEOUT_MS = 12_000; // Over the broker's own 10 s for an event.
const WAIT_MS = 300_000; // For an approver, if an ask names one and the settings give no time.
const LONGEST_HANDLER_MS = 600_000; // OpenClaw allows no more.
const CONNECT_TIMEOUT_MS = 5000; // OpenClaw can keep its event loop busy for seconds.
const OUR_SHARE = 0.8; // Of OpenClaw's time for a handler. Past that, it would send the message.
const IDLE_MS = 5000;
const UNCHECKED = "hookgate could not check this";

/** Thrown to refuse an event. A model or a user may read the message. */
export class Refusal extends Error {
  /** `decision` is the broker's block, if that is the cause. */
  constructor(
    message: string,
    readonly decision?: Decision,
  ) {
    super(message);
  }
}

export interface Emit {
  (hook: string, payload: JsonObject): Promise<Decision>;
  /** Has the broker log what OpenClaw's own user answered to an ask. */
  reportAnswer(decision: Decision, approved: boolean): Promise<void>;
  /** Whether any plugin would see an event on this hook. */
  wants(hook: keyof BuiltInHooks): Promise<boolean>;
}

/** How one of OpenClaw's hooks is bridged. */
export interface Mapping<Event> {
  /** OpenClaw's reply for the event, or undefined for no opinion. `emit` throws on a block. */
  decide(event: Event, context: Context, emit: Emit, api: Api): Promise<object | undefined>;
  /** OpenClaw's reply that stops the event. A notification has none. */
  refuse?(reason: string): object;
  /** The reason goes to whoever wrote in, who must not learn of this machine's paths and hosts. */
  tellsSender?: true;
  /** The reason goes to the model, so the notes go with it. */
  tellsModel?: true;
}

export class Gate {
  readonly #settings: Settings;
  #client: Client | undefined;
  #inFlight = 0;
  #idle: NodeJS.Timeout | undefined;

  constructor(private readonly api: Api) {
    this.#settings = api.pluginConfig ?? {};
  }

  on<Event>(hook: string, mapping: Mapping<Event>, priority = 0): void {
    const timeoutMs = Math.ceil((this.#timeoutMs(hook) + this.#waitMs(hook)) / OUR_SHARE);
    this.api.on(hook, this.handler(hook, mapping), { priority, timeoutMs });
  }

  handler<Event>(hook: string, mapping: Mapping<Event>): HookHandler<Event> {
    return async (event, context) => {
      try {
        const emit: Emit = (name, payload) =>
          this.#withClient((client) => this.#emit(client, name, payload, hook, context));
        emit.reportAnswer = (decision, approved) =>
          this.#withClient((client) => client.reportAnswer(decision, approved));
        emit.wants = (name) =>
          this.#withClient((client) => client.wants(name, { timeoutMs: this.#timeoutMs(hook) }));
        return await mapping.decide(event, context, emit, this.api);
      } catch (error) {
        const fault = !(error instanceof Refusal);
        const reason = fault ? `${UNCHECKED}: ${messageOf(error)}` : error.message;
        this.api.logger.warn(`hookgate: ${hook}: ${JSON.stringify(reason)}`);
        if (mapping.tellsModel) {
          const notes = [...(await take(context)), ...notesOf(fault ? undefined : error.decision)];
          return mapping.refuse?.(withNotes(reason, notes));
        }
        return mapping.refuse?.(fault && mapping.tellsSender ? UNCHECKED : reason);
      }
    };
  }

  /** Our part of the time for a handler. The operator's timeouts override what we ask for. */
  #allowedMs(hook: string): number {
    const policy = this.api.config.plugins?.entries?.hookgate?.hooks;
    return (policy?.timeouts?.[hook] ?? policy?.timeoutMs ?? LONGEST_HANDLER_MS) * OUR_SHARE;
  }

  #timeoutMs(hook: string): number {
    return Math.min(this.#settings.timeoutMs ?? TIMEOUT_MS, this.#allowedMs(hook));
  }

  /** An approver gets the time that a decision leaves. */
  #waitMs(hook: string): number {
    if (hook !== "before_tool_call") return 0;
    const spareMs = this.#allowedMs(hook) - this.#timeoutMs(hook);
    return Math.min(this.#settings.waitMs ?? WAIT_MS, spareMs);
  }

  async #emit(client: Client, name: string, payload: JsonObject, hook: string, context: Context) {
    const began = performance.now();
    const options = { timeoutMs: this.#timeoutMs(hook), signal: context.abortSignal };
    const usesOwnPrompt = this.#settings.waitMs === undefined;
    let decision = await client.emit(name, payload, {
      ...options,
      waitMs: usesOwnPrompt ? undefined : 0,
      traceparent: traceparent(context),
    });
    if (decision.approvalState === "open") {
      const leftMs = Math.max(began + this.#waitMs(hook) - performance.now(), 0);
      decision = await client.waitForApproval(decision, leftMs, options);
    }
    if (decision.failure === "broker_unavailable") throw new Error(decision.reason);
    // What the approvers have not answered is not for OpenClaw's own user to approve.
    if (decision.outcome === "block" || decision.approvalState === "open") {
      const reason = decision.reason || `blocked by the hookgate plugin ${decision.plugin}`;
      throw new Refusal(reason, decision);
    }
    return decision;
  }

  async #withClient<T>(use: (client: Client) => Promise<T>): Promise<T> {
    // Not made in `register`: if that threw, OpenClaw would carry on with nothing guarded.
    const client = (this.#client ??= new Client({
      address: this.#settings.address,
      credentials: this.#settings,
      connectTimeoutMs: CONNECT_TIMEOUT_MS,
    }));
    clearTimeout(this.#idle);
    this.#inFlight++;
    try {
      return await use(client);
    } finally {
      // OpenClaw registers a plugin several times, and does not say when it drops a registration.
      if (!--this.#inFlight) this.#idle = setTimeout(() => void client.close(), IDLE_MS).unref();
    }
  }
}
