// Prints what OpenClaw's own hook runner makes of some events, with one plugin registered.
// Arguments: OpenClaw's folder, the plugin's entry, its settings, and the list of cases.

import { readdirSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";

const [openclaw, entry, settings, cases] = process.argv.slice(2);

// The runner is not among the package's exports, and its file's name holds a hash.
const file = readdirSync(`${openclaw}/dist`)
  .filter((name) => /^hooks-.*\.mjs$/.test(name))
  .map((name) => `${openclaw}/dist/${name}`)
  .find((path) => readFileSync(path, "utf8").includes("function createHookRunner("));
const createHookRunner = Object.values(await import(file)).find(
  ({ name }) => name === "createHookRunner",
);

const { createJiti } = createRequire(`${openclaw}/package.json`)("jiti");
const alias = { "openclaw/plugin-sdk/plugin-entry": `${openclaw}/dist/plugin-sdk/plugin-entry.js` };
const plugin = await createJiti(entry, { alias, fsCache: false }).import(entry, { default: true });

const typedHooks = [];
plugin.register({
  pluginConfig: JSON.parse(settings),
  on: (hookName, handler, options) =>
    typedHooks.push({ pluginId: plugin.id, hookName, handler, ...options }),
});
const runner = createHookRunner({ typedHooks, hooks: [], plugins: [] }, { catchErrors: false });

const keepAlive = setInterval(() => {}, 1000); // The runner's timeouts do not hold the process.
const results = [];
for (const [method, event] of JSON.parse(cases)) {
  const result = runner[method](event, { sessionKey: "chat-1" });
  results.push((await result.catch(() => ({ failed: true }))) ?? {});
}
clearInterval(keepAlive);
console.log(JSON.stringify(results));
