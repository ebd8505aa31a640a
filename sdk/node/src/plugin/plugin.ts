/** A plugin's handlers and settings, as its `register` declared them. */

import { types } from "node:util";

import type { HandlerOptions, Logger, PluginApi, PluginEntry } from "./api.js";
import { Refused } from "../protocol/errors.js";
import * as json from "../protocol/json.js";
import { Misreads, refuseOpenClawApi } from "./misreads.js";
import { findSlips } from "./slips.js";
import { callerOf, type Place, show, Warnings } from "./warnings.js";
import { checkDuration, milliseconds, v1 } from "../protocol/wire.js";

/** A handler, with what is needed to call it. */
export interface Registered {
  run: (...parameters: unknown[]) => unknown;
  observes: boolean;
  isGuard: boolean;
  /** Where it was subscribed. */
  place: Place;
}

const OPTIONS = ["priority", "timeoutMs", "match", "toolKinds", "name", "labels", "shadow"];
// `event.labels` or `{ labels }`, but not a tool's own, as in `event.parameters.labels`.
const LABELS_READ = /(?<![\w$]|[^.]\.)(?!parameters\b)[\w$]+\??\.labels\b|[{,]\s*labels\s*[,}:]/;
const MAX_SOURCE_LENGTH = 100; // Of a handler's "FILE:LINE". The start of a longer one is cut off.

/** A plugin's handlers, its settings, and the warnings about its code. */
export class Plugin {
  /** By hook, then by name. */
  readonly handlers = new Map<string, Map<string, Registered>>();
  readonly warnings = new Warnings();
  readonly #subscriptions: v1.ISubscription[] = [];
  readonly #onSettings: ((settings: json.JsonObject) => unknown)[] = [];
  #settings: json.JsonObject | undefined;
  #settingsText = "";
  #registered = false;

  constructor(private readonly entry: PluginEntry) {
    const given = entry as Partial<PluginEntry> | undefined;
    if (typeof given?.id !== "string" || typeof given.register !== "function") {
      throw new TypeError("a plugin is definePluginEntry({ id, register(api) { ... } })");
    }
    for (const key of ["name", "version"] as const) {
      if (typeof (entry[key] ?? "") !== "string") throw new TypeError(`${key} must be a string`);
    }
  }

  get registration(): v1.IRegister {
    const { id, name, version } = this.entry;
    const warmsUp = this.#onSettings.length > 0;
    return { id, name, version, subscriptions: this.#subscriptions, warmsUp };
  }

  /** Runs the entry's `register`, and then checks the code that it subscribed. */
  async register(logger: Logger): Promise<void> {
    const on = this.#subscribe.bind(this, v1.Kind.KIND_ON);
    const settings = () => this.#currentSettings();
    const api: PluginApi = {
      id: this.entry.id,
      logger,
      get settings() {
        return settings();
      },
      on,
      registerHook: on,
      guard: this.#subscribe.bind(this, v1.Kind.KIND_GUARD),
      observe: this.#subscribe.bind(this, v1.Kind.KIND_OBSERVE),
      onConversationBindingResolved: on.bind(undefined, "conversation_binding_resolved"),
      onSettings: (listener) => {
        this.#checkRegistering();
        this.#onSettings.push(listener);
      },
    };
    const misreads = new Misreads(this.warnings);
    refuseOpenClawApi(api, misreads);
    await this.entry.register(api);
    this.#registered = true;
    misreads.rethrow();
    await this.#checkSource();
  }

  /** Throws for a certain slip in the files that subscribed handlers, and warns of the others. */
  async #checkSource(): Promise<void> {
    const handlers = [...this.handlers.values()].flatMap((byName) => [...byName.values()]);
    const slips = await findSlips(handlers.map((handler) => handler.place.file));
    const certain = [];
    for (const slip of slips) {
      const text = `${show(slip.place)}: ${slip.problem}`;
      if (slip.certain) certain.push(text);
      else this.warnings.add(text);
    }
    if (certain.length) throw new Refused(certain.join("\n"));
  }

  /** Takes the settings from a broker, and runs the listeners if they have changed. */
  configure(text: string): void {
    if (text === this.#settingsText) return;
    this.#settingsText = text;
    this.#settings = json.parse(text) as json.JsonObject;
    for (const listener of this.#onSettings) {
      // Events would be judged before it had finished.
      if (types.isPromise(listener(this.#settings))) {
        throw new TypeError("an onSettings listener cannot be async, or return a promise");
      }
    }
  }

  #currentSettings(): json.JsonObject {
    if (this.#settings) return this.#settings;
    // An empty table here would quietly turn a configured guard into one that stops nothing.
    throw new Error(
      "settings arrive when the broker accepts the plugin: " +
        "read them in a handler, or use api.onSettings",
    );
  }

  #checkRegistering(): void {
    if (this.#registered) throw new Error("register() has returned: it is too late to subscribe");
  }

  #subscribe(kind: v1.Kind, hook: unknown, run: unknown, options: HandlerOptions = {}): void {
    this.#checkRegistering();
    if (typeof hook !== "string" || typeof run !== "function" || typeof options !== "object") {
      throw new TypeError('subscribe as in api.on("before_tool_call", handler, { priority: 10 })');
    }
    const unknown = Object.keys(options).find((key) => !OPTIONS.includes(key));
    if (unknown) throw new TypeError(`unknown option "${unknown}": use ${OPTIONS.join(", ")}`);
    const { priority = 0, timeoutMs } = options;
    if (priority !== (priority | 0)) throw new RangeError("priority must be a 32-bit integer");
    checkDuration("timeoutMs", timeoutMs);
    const readsLabels: unknown = options.labels ?? LABELS_READ.test(String(run));
    if (typeof readsLabels !== "boolean") throw new TypeError("labels must be true or false");

    const handlers = this.handlers.get(hook) ?? new Map<string, Registered>();
    this.handlers.set(hook, handlers);
    const [ownName = "handler"] = strings("name", options.name || run.name || undefined);
    let handler = ownName;
    for (let count = 2; handlers.has(handler); count++) handler = `${ownName}#${count}`;
    const place = callerOf(this.#subscribe);
    handlers.set(handler, {
      run: run as Registered["run"],
      observes: kind === v1.Kind.KIND_OBSERVE,
      isGuard: kind === v1.Kind.KIND_GUARD,
      place,
    });
    this.#subscriptions.push({
      hook,
      handler,
      kind,
      priority,
      timeoutMs: timeoutMs ? milliseconds(timeoutMs) : 0,
      match: strings("match", options.match),
      toolKinds: strings("toolKinds", options.toolKinds),
      shadow: options.shadow === true,
      source: show(place).slice(-MAX_SOURCE_LENGTH).toWellFormed(),
      readsLabels,
    });
  }
}

/** An option that takes one string or a list of them, as a list. */
function strings(option: string, given: unknown): string[] {
  const values: unknown[] = [given ?? []].flat();
  if (values.every((value) => typeof value === "string")) return values;
  throw new TypeError(`${option} takes strings`);
}
