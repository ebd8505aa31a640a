"""Brokers on loopback that each require the plugin `guard`, with tokens for every role."""

import http.client

from access.keys import GUARD, token, write_tokens
from hookgate import Credentials
from rig import free_port, wait_until

CONFIG = """
    [broker]
    listen = "{address}"
    http = "{http}"
    [hosts.agent]
    token_file = "host.token"
    [plugins.guard]
    token_file = "{plugin}.token"
    replicas = 3
"""


def get(address, path):
    connection = http.client.HTTPConnection(address, timeout=30)
    try:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read().decode()
    except ConnectionError:
        return None, ""
    finally:
        connection.close()


class Member:
    def __init__(self, rig, address=None, config="", plugin="plugin"):
        self.address = address or f"127.0.0.1:{free_port()}"
        self.http = f"127.0.0.1:{free_port()}"
        self._rig = rig
        write_tokens(rig, "host", plugin)
        text = CONFIG.format(address=self.address, http=self.http, plugin=plugin)
        self.config = rig.write(f"{self.address}.toml", text + config)

    def start(self):
        self.process = self._rig.serve(None, "--config", self.config, wait="listening on")
        return self

    def stop(self):
        self.process.terminate()
        assert self.process.wait(30) == 0

    def kill(self):
        self.process.kill()
        self.process.wait()

    @property
    def ready(self):
        return get(self.http, "/readyz")[0] == 200

    @property
    def decisions(self):
        lines = get(self.http, "/metrics")[1].splitlines()
        return sum(float(x.split()[-1]) for x in lines if x.startswith("hookgate_decisions_total"))


def joined(members):
    return ",".join(member.address for member in members)


def guard(rig, *members, wait=True):
    env = {"HOOKGATE_ADDRESS": joined(members), "HOOKGATE_TOKEN": token("plugin")}
    process = rig.service(rig.plugin("guard", GUARD), env=env, wait=False)
    if wait:
        wait_until(lambda: process.log.count("is attached") >= len(members))
    return process


def host(rig, *members, **options):
    return rig.client(joined(members), credentials=Credentials(token=token("host")), **options)
