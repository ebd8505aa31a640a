/** Asks the broker on a hook's behalf. Whatever goes wrong becomes that hook's way to say no. */

import { Client } from "../client/client.js";
import type { Decision } from "../protocol/decision.js";
import { messageOf } from "../protocol/errors.js";
import type { JsonObject } from "../protocol/json.js";
import { traceparent } from "./context.js";
import type { Api, Context, HookHandler, Settings } from "./host.js";
import { notesOf, take, withNotes } from "./notes.js";

const TIMEOUT_MS = 12_000; // Over the broker's own 10 s for an event.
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

export type Emit = (hook: string, payload: JsonObject) => Promise<Decision>;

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
    const timeoutMs = Math.ceil(this.#timeoutMs(hook) / OUR_SHARE);
    this.api.on(hook, this.handler(hook, mapping), { priority, timeoutMs });
  }

  handler<Event>(hook: string, mapping: Mapping<Event>): HookHandler<Event> {
    return async (event, context) => {
      try {
        const emit: Emit = (name, payload) => this.#emit(name, payload, hook, context);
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

  /** The operator's timeouts for the bridge override what it asks OpenClaw for. */
  #timeoutMs(hook: string): number {
    const policy = this.api.config.plugins?.entries?.hookgate?.hooks;
    const allowed = policy?.timeouts?.[hook] ?? policy?.timeoutMs ?? Infinity;
    return Math.min(this.#settings.timeoutMs ?? TIMEOUT_MS, allowed * OUR_SHARE);
  }

  async #emit(name: string, payload: JsonObject, hook: string, context: Context) {
    // Not made in `register`: if that threw, OpenClaw would carry on with nothing guarded.
    const client = (this.#client ??= new Client({
      address: this.#settings.address,
      credentials: this.#settings,
      connectTimeoutMs: CONNECT_TIMEOUT_MS,
    }));
    clearTimeout(this.#idle);
    this.#inFlight++;
    try {
      const decision = await client.emit(name, payload, {
        timeoutMs: this.#timeoutMs(hook),
        traceparent: traceparent(context),
        signal: context.abortSignal,
      });
      if (decision.failure === "broker_unavailable") throw new Error(decision.reason);
      if (decision.outcome === "block") {
        const reason = decision.reason || `blocked by the hookgate plugin ${decision.plugin}`;
        throw new Refusal(reason, decision);
      }
      return decision;
    } finally {
      // OpenClaw registers a plugin several times, and does not say when it drops a registration.
      if (!--this.#inFlight) this.#idle = setTimeout(() => void client.close(), IDLE_MS).unref();
    }
  }
}
