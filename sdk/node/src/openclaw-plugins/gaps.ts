/** The parts of OpenClaw that hookgate has no counterpart for. None of them reads as undefined. */

import { AsyncLocalStorage } from "node:async_hooks";

import { Refused } from "../protocol/errors.js";

/** What the language and module loaders look for on any object. */
const PROBES = new Set(["then", "toJSON", "default", "__esModule"]);

/** Stands in for an ignored API. It and each of its members can be called, and do nothing. */
export const INERT: object = new Proxy(() => undefined, {
  get: (target, key): unknown => (isProbe(target, key) ? Reflect.get(target, key) : INERT),
});

function isProbe(target: object, key: string | symbol): boolean {
  return typeof key === "symbol" || key in target || PROBES.has(key);
}

/** Notices each use of a missing part, and fails the work that used it. */
export class Gaps {
  /** The names that the running piece of work has used. */
  readonly #used = new AsyncLocalStorage<Set<string>>();
  #isStarting = true;

  constructor(private readonly ignored: ReadonlySet<string>) {}

  /** The start goes on after a use, so that one message can list every name. */
  async duringStart(work: () => Promise<void>): Promise<void> {
    await this.during(work);
    this.#isStarting = false;
  }

  /** Fails even if the plugin caught the error, for it then went on without the value. */
  async during<T>(work: () => T | Promise<T>): Promise<T> {
    const used = new Set<string>();
    try {
      const result = await this.#used.run(used, work);
      if (!used.size) return result;
    } catch (error) {
      if (!used.size) throw error;
    }
    throw refusal([...used]);
  }

  use(name: string): void {
    if (this.ignored.has(name)) return;
    this.#used.getStore()?.add(name);
    if (!this.#isStarting) throw refusal([name]);
  }

  /** An object on which any other name is a gap. If that is ignored, it reads as `standIn`. */
  closed<T extends object>(label: string, known: T, standIn?: object): T {
    return new Proxy(known, {
      get: (target, key): unknown => {
        if (isProbe(target, key)) return Reflect.get(target, key);
        this.use(`${label}.${String(key)}`);
        return standIn;
      },
    });
  }

  /** Makes gaps of some fields. `standIns` has what each reads as if it is ignored. */
  lacking<T extends object>(label: string, known: T, standIns: object): T {
    for (const [key, standIn] of Object.entries(standIns)) {
      if (key in known) continue;
      const get = (): unknown => {
        this.use(`${label}.${key}`);
        return standIn;
      };
      Object.defineProperty(known, key, { get });
    }
    return known;
  }
}

function refusal(names: string[]): Refused {
  return new Refused(
    `hookgate has no counterpart for ${names.join(", ")}. ` +
      `If the plugin is safe to run without that, add --ignore=${names.join(",")} to its command`,
  );
}
