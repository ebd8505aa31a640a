"""Runs code on the built Node SDK. Tests never build it, since others use it at the same time."""

import json
import subprocess
import textwrap

from rig import ROOT, missing, require

SDK = ROOT / "sdk/node"

PLUGIN = """\
import {{ appendFileSync, existsSync }} from "node:fs";
import {{ setTimeout as sleep }} from "node:timers/promises";
import {{ answer, ask, block, definePluginEntry, stringify }} from "hookgate";

const note = (value) => appendFileSync("notes", stringify(value) + "\\n");

export default definePluginEntry({{ id: {id!r}, register(api) {{ {body} }} }});
"""
REPL = """\
import {{ createInterface }} from "node:readline";
import {{ Client, stringify }} from "hookgate";

const call = (toolName = "exec", parameters = {{}}) => ({{ toolName, parameters }});
{body}

for await (const line of createInterface({{ input: process.stdin }})) {{
  const thrown = (error) => ({{ thrown: `${{error.name}}: ${{error.message}}` }});
  console.log(stringify((await eval(`(async () => ${{line}})()`).catch(thrown)) ?? null));
}}
"""


def built(path):
    if not (SDK / path).exists():
        missing("the Node SDK is not built: run `npm ci && npm run build` in sdk/node")
    return SDK / path


class Node:
    """Makes `hookgate` importable in a rig's directory."""

    def __init__(self, rig):
        self.rig, self.node = rig, require("node")
        self.runner = [self.node, str(built("dist/cli.js"))]
        self._repls = []
        (rig.dir / "node_modules").mkdir()
        (rig.dir / "node_modules/hookgate").symlink_to(SDK)

    def plugin(self, id, body):
        """Writes ID.mjs around the body of `register`, and returns the command that runs it."""
        return [*self.runner, str(self.rig.write(f"{id}.mjs", PLUGIN.format(id=id, body=body)))]

    def supervised(self, id, body):
        return f"[plugins.{id}]\ncommand = {json.dumps(self.plugin(id, body))}\n"

    def notes(self):
        return [json.loads(line) for line in self.rig.notes()]

    def repl(self, body, env=None, prefix=()):
        """Runs `body`, and returns a function that awaits an expression after it."""
        text = REPL.format(body=textwrap.dedent(body))
        process = subprocess.Popen(
            [*prefix, self.node, self.rig.write(f"repl-{len(self._repls)}.mjs", text)],
            cwd=self.rig.dir,
            env=self.rig.env | (env or {}),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
        )
        self._repls.append(process)

        def evaluate(expression):
            print(expression.replace("\n", " "), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        return evaluate

    def close(self):
        for process in self._repls:
            process.kill()
            process.communicate()
