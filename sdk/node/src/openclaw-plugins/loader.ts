/** Imports a plugin's entry, in JavaScript or TypeScript, with no OpenClaw installed. */

import { createJiti } from "jiti";

import type { JsonObject } from "../protocol/json.js";
import { type Gaps, INERT } from "./gaps.js";

type Register = (api: object) => unknown;

// The earlier names of the project are still imported.
const SDK_MODULE = /^(?:openclaw|clawdbot|moltbot)\/plugin-sdk(?:\/|$)/;
// How jiti compiles an import. Each use of an imported name becomes `_module.name`.
const COMPILED_IMPORT = /(\w+) = (?:await jitiImport|require)\("([^"]+)"\)/g;

/** What entries import. The manifest's schema is the one that is checked, as in OpenClaw. */
const SDK = {
  definePluginEntry: (entry: object) => entry,
  emptyPluginConfigSchema: () => ({
    jsonSchema: { type: "object", additionalProperties: false, properties: {} },
  }),
  buildJsonPluginConfigSchema: (jsonSchema: JsonObject) => ({ jsonSchema }),
  buildPluginConfigSchema: (schema: { safeParse(value: unknown): unknown }) => ({
    safeParse: (value: unknown) => schema.safeParse(value),
  }),
};

export async function loadEntry(file: string, gaps: Gaps): Promise<Register> {
  const sdk = gaps.closed("sdk", { ...SDK, __esModule: true }, INERT);
  const virtualModules = new Proxy(
    {},
    { has: (_, name) => SDK_MODULE.test(String(name)), get: () => sdk },
  );
  // The cache would be in the temporary folder, where another user could put code.
  const compiler = createJiti(file, { fsCache: false });
  const jiti = createJiti(file, {
    fsCache: false,
    virtualModules,
    transform(options) {
      const code = compiler.transform(options);
      for (const name of importedNames(code)) if (!(name in SDK)) gaps.use(`sdk.${name}`);
      return { code };
    },
  });
  const register = registerOf(await jiti.import(file));
  if (!register) throw new Error(`${file} exports no register function`);
  return register;
}

/** What a compiled file takes from the SDK, so that a name used only in a handler is found now. */
function* importedNames(code: string): Iterable<string> {
  for (const [, variable = "", module = ""] of code.matchAll(COMPILED_IMPORT)) {
    if (!SDK_MODULE.test(module)) continue;
    for (const [, name = ""] of code.matchAll(new RegExp(`\\b${variable}\\.(\\w+)`, "g"))) {
      yield name;
    }
  }
}

/** An entry is a function, or an object that has one. Compilers wrap it in `default`, even twice. */
function registerOf(module: unknown): Register | undefined {
  const unwrap = (value: unknown) => (value as JsonObject | undefined)?.default ?? value;
  for (const entry of [unwrap(unwrap(module)), module]) {
    if (typeof entry === "function") return entry as Register;
    const { register, activate } = (entry ?? {}) as JsonObject;
    const method = register ?? activate;
    if (typeof method === "function") return (method as Register).bind(entry);
  }
  return undefined;
}
