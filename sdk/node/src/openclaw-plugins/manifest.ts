/** Finds a plugin's files, and checks its settings against the schema in its manifest. */

import { existsSync, readFileSync, statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";

import Ajv from "ajv";

import { messageOf } from "../protocol/errors.js";
import type { JsonObject } from "../protocol/json.js";

const MANIFEST = "openclaw.plugin.json";
const DEFAULT_ENTRIES = ["index.ts", "index.js", "index.mjs", "index.cjs"];

/** What `openclaw.plugin.json` and `package.json` say about a plugin. */
export interface Manifest {
  id: string;
  name?: string;
  version?: string;
  description?: string;
  configSchema?: JsonObject;
  rootDir: string;
  entries: string[];
}

interface Package {
  version?: string;
  openclaw?: { extensions?: string[]; runtimeExtensions?: string[] };
}

/** `path` is the plugin's folder, its manifest, or an entry file inside the folder. */
export function readManifest(path: string): Manifest {
  const given = resolve(path);
  if (!existsSync(given)) throw new Error(`there is no file or folder ${given}`);
  const isFolder = statSync(given).isDirectory();
  const rootDir = isFolder ? given : rootOf(given);
  const manifest = readJson(join(rootDir, MANIFEST)) as Manifest;
  if (typeof manifest.id !== "string") throw new Error(`${MANIFEST} has no id`);
  const packageFile = join(rootDir, "package.json");
  const described: Package = existsSync(packageFile) ? readJson(packageFile) : {};
  const isEntry = !isFolder && given !== join(rootDir, MANIFEST);
  const entries = isEntry ? [given] : entriesOf(rootDir, described);
  return { version: described.version, ...manifest, rootDir, entries };
}

function rootOf(file: string): string {
  for (let folder = dirname(file); folder !== dirname(folder); folder = dirname(folder)) {
    if (existsSync(join(folder, MANIFEST))) return folder;
  }
  throw new Error(`there is no ${MANIFEST} beside ${file}, or above it`);
}

/** The built entries if they have been built, or else the sources. */
function entriesOf(rootDir: string, { openclaw }: Package): string[] {
  const defaults = DEFAULT_ENTRIES.map((name) => [name]);
  const choices = openclaw?.extensions
    ? [openclaw.runtimeExtensions ?? [], openclaw.extensions]
    : defaults;
  for (const names of choices) {
    const files = names.map((name) => resolve(rootDir, name));
    if (files.length && files.every((file) => existsSync(file))) return files;
  }
  throw new Error(`its entry is missing: looked for ${choices.flat().join(", ")}`);
}

function readJson(file: string): object {
  try {
    // The decoder drops a byte order mark.
    return { ...(JSON.parse(new TextDecoder().decode(readFileSync(file))) as object) };
  } catch (error) {
    throw new Error(`cannot read ${file}: ${messageOf(error)}`);
  }
}

/** The settings with the schema's defaults filled in. Throws with the key of each wrong one. */
export function checkedSettings({ configSchema }: Manifest, settings: JsonObject): JsonObject {
  const ajv = new Ajv({
    useDefaults: true,
    allErrors: true,
    unknownFormats: "ignore",
    logger: false,
  });
  // Without `$schema`, a schema that names a newer draft is read too.
  const validate = ajv.compile({ ...configSchema, $schema: undefined });
  const filled = structuredClone(settings);
  if (validate(filled) === true) return filled;
  throw new Error((validate.errors ?? []).map(describe).join("; "));
}

function describe({ dataPath, message, params }: Ajv.ErrorObject): string {
  const key = `settings${dataPath}`;
  if ("additionalProperty" in params) return `${key}.${params.additionalProperty}: unknown key`;
  if ("allowedValues" in params)
    return `${key}: use one of ${JSON.stringify(params.allowedValues)}`;
  return `${key}: ${message}`;
}
