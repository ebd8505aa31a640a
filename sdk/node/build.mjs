// Builds the stubs, the SDK and the OpenClaw bridge.

import { execSync } from "node:child_process";
import { chmodSync, mkdirSync } from "node:fs";

import { buildSync } from "esbuild";

const run = (command) => execSync(command, { stdio: "inherit" });

mkdirSync("generated", { recursive: true });
run(
  "pbjs -t static-module -w commonjs -r hookgate -p ../../proto -o generated/proto.cjs " +
    "--no-create --no-verify --no-convert --no-delimited --no-service --no-typeurl " +
    "hookgate/v1/host.proto hookgate/v1/plugin.proto",
);
run("pbts --no-comments -o generated/proto.d.cts - < generated/proto.cjs");
run("tsc");
chmodSync("dist/cli.js", 0o755);

// One file with no dependencies: OpenClaw runs unguarded if a plugin fails to load.
buildSync({
  entryPoints: ["src/openclaw/index.ts"],
  outfile: "openclaw/dist/index.js",
  bundle: true,
  platform: "node",
  format: "esm",
  target: "node20",
  banner: {
    js: 'import { createRequire } from "node:module"; const require = createRequire(import.meta.url);',
  },
});
