/** Keeps a plugin attached to every broker at its addresses. */

import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";

import { status } from "@grpc/grpc-js";

import { type Address, addresses, type Target } from "./address.js";
import type { PluginEntry } from "./api.js";
import { type Method, openStream } from "./channel.js";
import { type Credentials, withEnvironment } from "./credentials.js";
import { messageOf, Refused } from "./errors.js";
import { createLogger, print, supervised } from "./logger.js";
import { Plugin } from "./plugin.js";
import { type PluginFrame, Runner } from "./runner.js";
import { Outbox, v1 } from "./wire.js";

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
  const plugin = new Plugin(entry);
  const attachment = new Attachment(plugin, withEnvironment(options.credentials));
  const where = addresses(options.address);
  await plugin.register(attachment.logger);
  if (options.signal?.aborted) return;
  options.signal?.addEventListener("abort", attachment.stop);
  try {
    await attachment.serve(where);
  } finally {
    options.signal?.removeEventListener("abort", attachment.stop);
  }
}

class Attachment {
  /** By endpoint. */
  readonly #sessions = new Map<string, Promise<void>>();
  readonly #wanted = new Map<Address, Target[]>();
  readonly #accepted = new Set<Runner>();
  readonly #stopping = new AbortController();
  #wasAccepted = false;
  #failure: { error: unknown } | undefined;

  constructor(
    private readonly plugin: Plugin,
    private readonly credentials: Credentials,
  ) {
    setMaxListeners(0, this.#stopping.signal); // Each broker adds one.
  }

  readonly logger = createLogger((line) => {
    const [runner] = this.#accepted;
    if (!runner || runner.outbox.size >= LOG_BACKLOG_BYTES) return false;
    runner.outbox.frame(3 * line.message.length).logs.push(line);
    return true;
  });

  readonly stop = (): void => {
    this.#stopping.abort();
  };

  async serve(where: Address[]): Promise<void> {
    await Promise.all(where.map((address) => this.#follow(address)));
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

  async #pause(ms: number): Promise<void> {
    await sleep(ms, undefined, { signal: this.#stopping.signal }).catch(() => undefined);
  }

  /** Starts a session for each broker that the address comes to name. */
  async #follow(address: Address): Promise<void> {
    let told = false;
    while (this.#running()) {
      try {
        this.#wanted.set(address, await address.resolve());
      } catch (error) {
        if (!told) print("WARNING", `cannot resolve ${address}: ${messageOf(error)}; still trying`);
        told = true;
      }
      for (const target of this.#wanted.get(address) ?? []) {
        if (this.#sessions.has(target.endpoint)) continue;
        const session = this.#keepAttached(target)
          .catch(this.#fail)
          .then(() => void this.#sessions.delete(target.endpoint));
        this.#sessions.set(target.endpoint, session);
      }
      await this.#pause(RESOLVE_MS);
    }
  }

  async #keepAttached(target: Target): Promise<void> {
    // A broker that has left DNS may still have hosts, so it is dropped only once it hangs up.
    const wanted = () =>
      this.#wanted.get(target.address)?.some(({ endpoint }) => endpoint === target.endpoint);
    let [backoff, told] = [FIRST_BACKOFF_MS, ""];
    while (this.#running() && wanted()) {
      const { accepted, why } = await this.#attach(target);
      if (accepted) [backoff, told] = [FIRST_BACKOFF_MS, ""];
      if (why !== told && this.#running()) {
        print("WARNING", `not attached to ${target.address}: ${why}; still trying`);
        told = why;
      }
      await this.#pause((backoff * (1 + Math.random())) / 2);
      backoff = Math.min(backoff * 2, MAX_BACKOFF_MS);
    }
  }

  /** Serves one stream. Returns whether the broker accepted it, and why it ended. */
  async #attach(target: Target): Promise<{ accepted: boolean; why: string }> {
    let stream;
    try {
      stream = openStream(target, this.credentials, ATTACH);
    } catch (error) {
      const why = `cannot read the credentials: ${messageOf(error)}`;
      if (!this.#wasAccepted) throw new Refused(why);
      return { accepted: false, why };
    }
    const { call, ended } = stream;
    const runner = new Runner(this.plugin, new Outbox(() => ({ replies: [], logs: [] }), call));
    const leave = () => {
      if (this.#accepted.has(runner) && !this.#failure) runner.outbox.frame().goodbye = {};
      else call.cancel();
    };
    const handshake = setTimeout(leave, HANDSHAKE_MS);
    this.#stopping.signal.addEventListener("abort", leave);
    call.on("data", (frame: v1.AttachResponse) => {
      try {
        if (frame.accepted) {
          clearTimeout(handshake);
          this.#wasAccepted = true;
          this.#accepted.add(runner);
        }
        if (!this.#failure) runner.receive(frame);
        if (frame.accepted && !supervised) {
          print("INFO", `plugin '${this.plugin.registration.id}' is attached to ${target.address}`);
        }
      } catch (error) {
        this.#fail(error);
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
    if (REFUSALS.includes(code) && !ownStream && !this.#accepted.size) {
      throw new Refused(`the broker refused it: ${why}`);
    }
    return { accepted, why: code === status.CANCELLED && !accepted ? "no answer in time" : why };
  }
}
