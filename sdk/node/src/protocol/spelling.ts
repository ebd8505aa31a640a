/**
 * Keeps the spelling of numbers through a handler's rewrite.
 *
 * A handler reads 1.0 and 1e-400 as the nearest doubles. Written again, they would reach the host
 * as 1 and 0, though the handler never touched them.
 *
 * 1. A number that is still in its place gets the spelling that it had there.
 * 2. A number that left its place and turns up in another has moved, and its spelling with it.
 *    The items of an array that grew or shrank all count as moved.
 * 3. If different numbers look the same to JavaScript and it is not clear which went where, the
 *    rewrite is refused.
 *
 * sdk/python/hookgate/_protocol/spelling.py follows the same rules.
 */

type Container = Record<string, unknown>;
type Place = [parent: Container, key: string];

/** A number as it was written. */
export class Spelling {
  constructor(readonly token: string) {}
}

/** What the handler was given for a number, as text. */
type Read = (token: string) => string;

/** Gives the numbers in `edited` their spellings from `original`. Both hold numbers as Spellings. */
export function respelled(original: unknown, edited: unknown, read: Read): unknown {
  const root = { value: edited };
  const numbers = new Numbers(read);
  numbers.compare(original, root, "value");
  numbers.respellMoved();
  return root.value;
}

/** The numbers that left their places, and the places that got a number, by value. */
class Numbers {
  readonly #left = new Map<string, string[]>();
  readonly #arrived = new Map<string, Place[]>();

  constructor(private readonly read: Read) {}

  /** Respells what stayed in place within `parent[key]`, and notes the rest. */
  compare(old: unknown, parent: Container, key: string): void {
    const now = parent[key];
    if (isContainer(old) && isContainer(now) && lengthOf(old) === lengthOf(now)) {
      for (const name of Object.keys(old)) if (!Object.hasOwn(now, name)) this.#leave(old[name]);
      for (const name of Object.keys(now)) {
        this.compare(Object.hasOwn(old, name) ? old[name] : undefined, now, name);
      }
    } else if (old instanceof Spelling && now instanceof Spelling && this.#alike(old, now)) {
      parent[key] = old;
    } else {
      this.#leave(old);
      this.#arrive(parent, key);
    }
  }

  respellMoved(): void {
    for (const [value, places] of this.#arrived) {
      const tokens = this.#left.get(value) ?? [];
      const allSame = new Set(tokens).size === 1;
      if (allSame || tokens.length === places.length) {
        places.forEach(([parent, key], index) => {
          parent[key] = new Spelling(tokens[allSame ? 0 : index] as string);
        });
      } else if (tokens.some((token) => digits(token) !== digits(value))) {
        throw new RangeError(`the rewrite moved different numbers that all read as ${value}`);
      }
    }
  }

  #alike(old: Spelling, now: Spelling): boolean {
    return this.read(old.token) === now.token;
  }

  #leave(old: unknown): void {
    if (old instanceof Spelling) add(this.#left, this.read(old.token), old.token);
    else if (isContainer(old)) for (const item of Object.values(old)) this.#leave(item);
  }

  #arrive(parent: Container, key: string): void {
    const now = parent[key];
    if (now instanceof Spelling) add(this.#arrived, now.token, [parent, key]);
    else if (isContainer(now)) for (const name of Object.keys(now)) this.#arrive(now, name);
  }
}

function isContainer(value: unknown): value is Container {
  return typeof value === "object" && value !== null && !(value instanceof Spelling);
}

function lengthOf(container: Container): number | undefined {
  return Array.isArray(container) ? container.length : undefined;
}

function add<Item>(groups: Map<string, Item[]>, key: string, item: Item): void {
  const group = groups.get(key);
  if (group) group.push(item);
  else groups.set(key, [item]);
}

/** The significant digits. Two spellings of one double are equal numbers if these match. */
function digits(token: string): string {
  const all = token.replace(/e.*|[-.]/gi, "");
  return /[1-9](?:\d*[1-9])?/.exec(all)?.[0] ?? "";
}
