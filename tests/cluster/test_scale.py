"""Many connections, each the SDK's own, made from two processes to keep the test light."""

import json
import sys

import psutil
import pytest

from access.keys import token, write_tokens
from rig import free_port

PLUGINS, HOSTS, ROUNDS = 200, 1000, 5

MANY_PLUGINS = f"""
import asyncio
from hookgate import Credentials, Plugin, block
from hookgate._protocol.address import addresses
from hookgate._plugin.connection import Attachment

def attachment(name):
    plugin = Plugin(name)

    @plugin.guard("before_tool_call", match=[name, "all"])
    async def check(event):
        if event.tool_name == name:
            return block(event.parameters["echo"])

    return Attachment(plugin, addresses(None), Credentials(token_file=name + ".token"))

async def main():
    await asyncio.gather(*(attachment(f"p{{n}}").serve(False) for n in range({PLUGINS})))

asyncio.run(main())
"""

MANY_HOSTS = f"""
import asyncio, json, resource, time
from hookgate import AsyncClient

resource.setrlimit(resource.RLIMIT_NOFILE, (4096, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))

async def emit(client, number):
    name, echo = f"p{{number % {PLUGINS}}}", str(number)
    payload = dict(toolName=name, parameters=dict(echo=echo))
    decision = await client.emit("before_tool_call", payload)
    return (decision.plugin, decision.reason, decision.failure) == (name, echo, None)

async def main():
    clients = [AsyncClient(connect_timeout=60) for _ in range({HOSTS})]
    right, seconds = 0, []
    for round in range({ROUNDS}):
        began = time.monotonic()
        events = (emit(client, round * {HOSTS} + n) for n, client in enumerate(clients))
        right += sum(await asyncio.gather(*events))
        seconds.append(time.monotonic() - began)
    everyone = await clients[0].emit("before_tool_call", dict(toolName="all", parameters=dict()))
    print(json.dumps([right, everyone.outcome, len(everyone.trace), seconds]), "done", flush=True)
    await asyncio.Event().wait()

asyncio.run(main())
"""


@pytest.mark.soak
def test_200_plugins_and_1000_hosts_are_served_at_once(rig):
    names = [f"p{n}" for n in range(PLUGINS)]
    write_tokens(rig, "host", *names)
    rig.env["HOOKGATE_ADDRESS"] = f"127.0.0.1:{free_port()}"
    config = '[broker]\ntimeout = 30\nevent_timeout = 60\n[hosts.a]\ntoken_file = "host.token"\n'
    config += "".join(f'[plugins.{name}]\ntoken_file = "{name}.token"\n' for name in names)
    broker = rig.serve(config, wait="listening on")
    rig.start(sys.executable, "-c", MANY_PLUGINS)
    broker.wait_for(" ready\n")
    hosts = rig.start(sys.executable, "-c", MANY_HOSTS, env={"HOOKGATE_TOKEN": token("host")})
    hosts.wait_for("done\n", timeout=100)
    *results, seconds = json.loads(hosts.log.splitlines()[-1].removesuffix("done"))
    assert results == [HOSTS * ROUNDS, "pass", PLUGINS]
    process = psutil.Process(broker.pid)
    assert sum(bool(one.raddr) for one in process.net_connections("tcp")) >= PLUGINS + HOSTS
    print(
        f"{HOSTS:,} hosts connected and decided in {seconds[0]:.2f} s; later rounds took up to "
        f"{max(seconds[1:]):.2f} s; the broker holds {process.memory_info().rss >> 20} MiB"
    )
    broker.terminate()
    assert broker.wait(60) == 0
