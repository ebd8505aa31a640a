/** Keeps a plugin attached to every broker at its addresses. */

import { setMaxListeners } from "node:events";

import { status } from "@grpc/grpc-js";

import { type Address, addresses, describe, type Target } from "../protocol/address.js";
import type { PluginEntry } from "./api.js";
import { type Method, openStream } from "../transport/channel.js";
import { type Credentials, withEnvironment } from "../protocol/credentials.js";
import { messageOf, Refused } from "../protocol/errors.js";
import { letBigIntsBeLogged } from "../protocol/json.js";
import { createLogger, print, supervised } from "./logger.js";
import { Plugin } from "./plugin.js";
import { type PluginFrame, Runner } from "./runner.js";
import { afterInput, within } from "../transport/timers.js";
import { Outbox } from "../transport/outbox.js";
import { MAX_BYTES_PER_CHARACTER, v1 } from "../protocol/wire.js";

const ATTACH: Method<PluginFrame, v1.AttachResponse> = {
  path: "/hookgate.v1.PluginService/Attach",
  request: v1.AttachRequest,
  response: v1.AttachResponse,
};
const REFUSALS = [
  status.INVALID_ARGUMENT,
  status.UNAUTHENTICATED,
  status.PERMISSION_DENIED,
  status.ALREADY_EXISTS,
];
const FIRST_BACKOFF_MS = 20;
const MAX_BACKOFF_MS = 500;
const HANDSHAKE_MS = 10_000;
const RESOLVE_MS = 1000;
const LOG_BACKLOG_BYTES = 4 << 20;

export interface RunOptions {
  /** One or more brokers. The default is HOOKGATE_ADDRESS, or else the default socket. */
  address?: string | readonly string[];
  credentials?: Credentials;
  /** Abort it to stop cleanly: calls under way are answered first. */
  signal?: AbortSignal;
}

/**
 * Serves every broker at `address` until `signal` is aborted, reconnecting as needed.
 *
 * Rejects with `Refused` if the broker will not have the plugin.
 */
export async function runPlugin(entry: PluginEntry, options: RunOptions = {}): Promise<void> {
  letBigIntsBeLogged();
  const plugin = new Plugin(entry);
  const attachment = new Attachment(
    plugin,
    addresses(options.address),
    withEnvironment(options.credentials),
  );
  await plugin.register(attachment.logger);
  if (options.signal?.aborted) return;
  options.signal?.addEventListener("abort", attachment.stop);
  try {
    await attachment.serve();
  } finally {
    options.signal?.removeEventListener("abort", attachment.stop);
  }
}

/** How one stream ended. `refused` means that the broker will not have this plugin. */
interface Ending {
  why: string;
  accepted: boolean;
  refused: boolean;
}

/**
 * A plugin's streams to all its brokers.
 *
 * One loop for each address resolves it again and again. One loop for each broker, a session,
 * opens a stream to it, and opens another with backoff whenever that stream ends.
 */
class Attachment {
  // By endpoint, since two addresses may name one broker.
  readonly #sessions = new Map<string, Promise<void>>();
  readonly #lastEndings = new Map<string, Ending>();
  readonly #wanted = new Map<Address, Target[]>();
  readonly #accepted = new Set<Runner>();
  readonly #stopping = new AbortController();
  #wasAccepted = false;
  #failure: { error: unknown } | undefined;

  constructor(
    private readonly plugin: Plugin,
    private readonly addresses: Address[],
    private readonly credentials: Credentials,
  ) {
    setMaxListeners(0, this.#stopping.signal); // Each broker adds one.
  }

  readonly logger = createLogger((line) => {
    const [runner] = this.#accepted;
    if (!runner || runner.outbox.size >= LOG_BACKLOG_BYTES) return false;
    runner.outbox.frame(MAX_BYTES_PER_CHARACTER * line.message.length).logs.push(line);
    return true;
  });

  readonly stop = (): void => {
    this.#stopping.abort();
  };

  async serve(): Promise<void> {
    await Promise.all(this.addresses.map((address) => this.#follow(address)));
    await Promise.all(this.#sessions.values());
    if (this.#failure) throw this.#failure.error;
  }

  readonly #fail = (error: unknown): void => {
    this.#failure ??= { error };
    this.stop();
  };

  #running(): boolean {
    return !this.#stopping.signal.aborted;
  }

  #pause(ms: number): Promise<void> {
    return within(ms, [], this.#stopping.signal);
  }

  /** Starts a session for each broker that the address comes to name. */
  async #follow(address: Address): Promise<void> {
    let isFailing = false;
    while (this.#running()) {
      try {
        this.#wanted.set(address, await address.resolve());
        isFailing = false;
      } catch (error) {
        if (!isFailing) {
          print("WARNING", `cannot resolve ${address}: ${messageOf(error)}; still trying`);
        }
        isFailing = true;
        this.#wanted.set(address, this.#wanted.get(address) ?? []);
      }
      for (const target of this.#wanted.get(address) ?? []) {
        if (this.#sessions.has(target.endpoint)) continue;
        const session = this.#keepAttached(target)
          .catch(this.#fail)
          .then(() => {
            this.#sessions.delete(target.endpoint);
            this.#lastEndings.delete(target.endpoint);
          });
        this.#sessions.set(target.endpoint, session);
      }
      await this.#pause(RESOLVE_MS);
    }
  }

  async #keepAttached(target: Target): Promise<void> {
    // A broker that has left DNS may still have hosts, so it is dropped only once it hangs up.
    const wanted = () =>
      this.#wanted.get(target.address)?.some(({ endpoint }) => endpoint === target.endpoint);
    let backoff = FIRST_BACKOFF_MS;
    let lastLogged: string | undefined;
    while (this.#running() && wanted()) {
      const ending = await this.#attach(target);
      if (!this.#running()) return;
      this.#lastEndings.set(target.endpoint, ending);
      this.#endIfRefused();
      if (ending.accepted) backoff = FIRST_BACKOFF_MS;
      if (ending.accepted || ending.why !== lastLogged) {
        print("WARNING", `not attached to ${describe(target)}: ${ending.why}; still trying`);
        lastLogged = ending.why;
      }
      await this.#pause((backoff * (1 + Math.random())) / 2);
      backoff = Math.min(backoff * 2, MAX_BACKOFF_MS);
    }
  }

  /**
   * Throws Refused if no broker is likely to accept the plugin.
   *
   * Brokers' configs differ during a rollout, so one refusal must not cost the others a guard.
   * A plugin that was once accepted ends only when every broker refuses it.
   */
  #endIfRefused(): void {
    const allResolved = this.#wanted.size === this.addresses.length;
    const allTried = this.#lastEndings.size === this.#sessions.size;
    if (this.#accepted.size || !allResolved || !allTried) return;
    const refusals = [...this.#lastEndings.values()].filter((ending) => ending.refused);
    const allRefuse = refusals.length === this.#sessions.size;
    if (refusals[0] && (allRefuse || !this.#wasAccepted)) {
      throw new Refused(`the broker refused it: ${refusals[0].why}`);
    }
  }

  /** Serves one stream, and says how it ended. */
  async #attach(target: Target): Promise<Ending> {
    let stream;
    try {
      stream = openStream(target, this.credentials, ATTACH);
    } catch (error) {
      const why = `cannot read the credentials: ${messageOf(error)}`;
      if (!this.#wasAccepted) throw new Error(why, { cause: error });
      return { accepted: false, refused: false, why };
    }
    const { call, ended } = stream;
    const runner = new Runner(this.plugin, new Outbox(() => ({ replies: [], logs: [] }), call));
    let registering = false; // From then on, the broker may send calls.
    call.on("metadata", () => (registering = true));
    // After a goodbye, the broker ends the stream once its calls are answered.
    const leave = () => {
      if (this.#failure || !registering) call.cancel();
      else if (this.#accepted.has(runner)) runner.outbox.frame().goodbye = {};
    };
    const handshake = afterInput(HANDSHAKE_MS, () => {
      if (!this.#accepted.has(runner)) call.cancel();
    });
    this.#stopping.signal.addEventListener("abort", leave);
    call.on("data", (frame: v1.AttachResponse) => {
      try {
        if (frame.accepted) {
          this.#wasAccepted = true;
          this.#accepted.add(runner);
          if (!this.#running()) leave();
        }
        if (!this.#failure) runner.receive(frame);
        if (frame.accepted && !supervised) {
          print(
            "INFO",
            `plugin '${this.plugin.registration.id}' is attached to ${describe(target)}`,
          );
        }
      } catch (error) {
        this.#fail(error);
        call.cancel(); // If the plugin was stopping already, `leave` is not called again.
      }
    });
    const { code, why } = await ended;
    call.removeAllListeners("data");
    clearTimeout(handshake);
    this.#stopping.signal.removeEventListener("abort", leave);
    runner.close();
    const accepted = this.#accepted.delete(runner);
    // The broker may not have noticed yet that our own last stream is dead.
    const ownStream = code === status.ALREADY_EXISTS && this.#wasAccepted;
    const refused = REFUSALS.includes(code) && !ownStream;
    const timedOut = code === status.CANCELLED && !accepted;
    return { accepted, refused, why: timedOut ? "no answer in time" : why };
  }
}
