/** The object that a handler receives: the payload's fields, parsed when one is first touched. */

import { inspect } from "node:util";

import { messageOf } from "../protocol/errors.js";
import { PAYLOAD_FIELDS } from "../protocol/hook-table.js";
import type { Tool, ToolKind } from "../protocol/hooks.js";
import * as json from "../protocol/json.js";
import type { Memory } from "../protocol/memory.js";
import type { Misreads } from "./misreads.js";
import { CallStore, type StoreLink } from "./store.js";
import type { v1 } from "../protocol/wire.js";

/** The read-only fields that the broker derives from a tool call, and how each is read. */
const TOOL: { [K in keyof Tool]: (tool: v1.Tool) => Tool[K] } = {
  toolKind: (tool) => tool.kind as ToolKind,
  command: (tool) => tool.command ?? undefined,
  paths: (tool) => Object.freeze(tool.paths), // An edit here would be lost with no error.
  urls: (tool) => Object.freeze(tool.urls),
  failed: (tool) => tool.failed,
  cwd: (tool) => tool.cwd || undefined,
  project: (tool) => tool.project || undefined,
};

const SINCE_REVISION_1 = ["urls", "failed"];

/** What an event on a built-in hook has beside its payload's fields and the caller. */
type Extra = keyof Memory | "note";
const EXTRAS = new Set<unknown>(["labels", "addLabel", "count", "state", "note"]);

/** An event from the broker, with the view of it that a handler reads and edits. */
export class Incoming {
  /** What the handler gets. */
  readonly event: object = new Proxy(this, VIEW);
  /** What the handler has left for the model, if anything. */
  notes: string[] | undefined;
  /** Undefined until the handler uses labels, counters or state. */
  store: CallStore | undefined;
  #source = "";
  #payload: json.JsonObject | undefined;

  constructor(
    readonly wire: v1.Event,
    readonly misreads: Misreads,
    private readonly call: v1.Call,
    private readonly link: StoreLink,
  ) {}

  get memory(): Memory {
    this.store ??= new CallStore(this.call, this.link);
    return this.store;
  }

  get payload(): json.JsonObject {
    if (!this.#payload) {
      this.#source = json.decode(this.wire.payload);
      this.#payload = json.parse(this.#source) as json.JsonObject;
    }
    return this.#payload;
  }

  get caller(): string {
    this.requireRevision1("caller");
    return this.wire.caller;
  }

  note(text: unknown): void {
    this.notes ??= [];
    this.notes.push(messageOf(text));
  }

  /** An older broker leaves the newer fields empty, and a guard must not judge by that. */
  requireRevision1(key: string): void {
    if (this.wire.caller) return;
    this.misreads.fail(`this broker is too old for event.${key}: upgrade it`, read);
  }

  /** The payload if the handler changed it. */
  rewrite(): Buffer | undefined {
    const text = this.#payload && json.rewrite(this.#source, this.#payload);
    return text ? Buffer.from(text) : undefined;
  }

  /** Node calls this on the proxy. */
  [inspect.custom](): object {
    return Object.fromEntries(Object.entries(this));
  }
}

/** The broker's description of a tool call hides a payload field of the same name. */
function isToolField({ wire }: Incoming, key: string | symbol): key is keyof Tool {
  return Boolean(wire.tool) && Object.hasOwn(TOOL, key);
}

/** On a custom hook, these names are the payload's, whether or not this payload has them. */
function isExtra({ wire }: Incoming, key: string | symbol): key is Extra {
  return EXTRAS.has(key) && PAYLOAD_FIELDS.has(wire.hook);
}

function readExtra(incoming: Incoming, key: Extra): unknown {
  if (Object.hasOwn(incoming.payload, key)) incoming.misreads.hiddenField(key, read);
  return key === "note" ? incoming.note.bind(incoming) : incoming.memory[key];
}

function readCaller(incoming: Incoming): string {
  if (!Object.hasOwn(incoming.payload, "caller")) return incoming.caller;
  // On a custom hook, either meaning could make a guard pass: the field may be forged, and the
  // credential is not what a plugin for that hook may expect.
  if (!PAYLOAD_FIELDS.has(incoming.wire.hook)) {
    const choice = "read `caller` or `payload.caller` of the handler's last argument";
    incoming.misreads.fail(`event.caller has two meanings in this payload: ${choice}`, read);
  }
  incoming.misreads.hiddenField("caller", read);
  return incoming.caller;
}

function editable(incoming: Incoming, key: string | symbol): json.JsonObject {
  if (isToolField(incoming, key)) {
    throw new TypeError(`event.${key} is read-only: edit event.parameters`);
  }
  return incoming.payload;
}

function read(incoming: Incoming, key: string | symbol): unknown {
  if (isToolField(incoming, key)) {
    if (SINCE_REVISION_1.includes(key)) incoming.requireRevision1(key);
    return TOOL[key](incoming.wire.tool as v1.Tool);
  }
  if (key === "caller") return readCaller(incoming);
  if (isExtra(incoming, key)) return readExtra(incoming, key);
  const { payload } = incoming;
  const value: unknown = Reflect.get(payload, key);
  if (value === undefined && key === "toJSON") return () => payload; // Without the tool's fields.
  if (value === undefined && typeof key === "string" && !(key in payload)) {
    incoming.misreads.missingField(incoming.wire.hook, payload, key, read);
  }
  return value;
}

/** The tool's fields are listed too, or a guard that reads `{ ...event }` would see no command. */
function keysOf(incoming: Incoming): (string | symbol)[] {
  const isOldBroker = !incoming.wire.caller;
  const toolFields = Object.keys(TOOL)
    .filter((key) => !(isOldBroker && SINCE_REVISION_1.includes(key)))
    .filter((key) => isToolField(incoming, key) && read(incoming, key) !== undefined);
  return [...new Set([...Reflect.ownKeys(incoming.payload), ...toolFields])];
}

const VIEW: ProxyHandler<Incoming> = {
  get: read,
  // Defined, not assigned, so that "__proto__" is a key like any other.
  set: (incoming, key, value: unknown) =>
    Reflect.defineProperty(editable(incoming, key), key, {
      value,
      writable: true,
      enumerable: true,
      configurable: true,
    }),
  defineProperty: (incoming, key, field) =>
    Reflect.defineProperty(editable(incoming, key), key, field),
  deleteProperty: (incoming, key) => Reflect.deleteProperty(editable(incoming, key), key),
  has: (incoming, key) => isToolField(incoming, key) || key in incoming.payload,
  ownKeys: keysOf,
  getOwnPropertyDescriptor: (incoming, key) =>
    isToolField(incoming, key)
      ? { value: read(incoming, key), enumerable: true, configurable: true }
      : Reflect.getOwnPropertyDescriptor(incoming.payload, key),
  getPrototypeOf: () => Object.prototype,
};
