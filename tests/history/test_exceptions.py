"""The lines that `report` suggests really let the stopped call pass, and nothing else changes."""

import random
import string
from functools import partial

import grpc

from hookgate.v1 import history_pb2, history_pb2_grpc
from rig import free_port, tool_call, wait_until

TOKEN = "ghp_" + "".join(random.Random(1).choices(string.ascii_letters + string.digits, k=36))
NOISY = [
    tool_call("Bash", command="git push --force origin topic"),
    tool_call("Bash", command="cd web && sudo make install"),
    tool_call("Read", file_path="/srv/app/keys/staging.pem"),
    tool_call("mcp__vault__put", value=TOKEN),
]
STILL_STOPPED = [
    tool_call("Bash", command="npm publish"),
    tool_call("Bash", command="git push --force origin other"),
    tool_call("Read", file_path="/srv/app/keys/production.pem"),
    tool_call("mcp__vault__put", value="postgres://app:h8kQ2zPx91Lm@db.corp.io/shop"),
]
SETTINGS = {
    "shell": 'rules = [{ command = "npm publish", reason = "CI publishes." }]',
    "paths": 'no_read = ["/srv/app/keys/**"]',
    "secrets": "",
}


def test_the_suggested_lines_make_the_exception(rig):
    head = f'console.listen = "127.0.0.1:{free_port()}"\n'
    head += "broker = { timeout = 60, event_timeout = 60 }\n"
    for guard in SETTINGS:
        head += f'[plugins.{guard}]\nbuiltin = "{guard}"\n'
    tables = {name: f"[plugins.{name}.settings]\n{text}\n" for name, text in SETTINGS.items()}
    rig.serve(head + "".join(tables.values()))
    gate = rig.client(timeout=60)

    def passes(calls):
        return [gate.emit("before_tool_call", call).proceed for call in calls]

    def stop_with(event_id):
        with grpc.insecure_channel(rig.address) as channel:
            history = history_pb2_grpc.HistoryServiceStub(channel)
            rules = history.Report(history_pb2.ReportRequest(), timeout=60).rules
        return [rule for rule in rules if rule.latest.event_id == event_id]

    # The second call is for the same guard as the first, so its lines must keep those of the first.
    for calls in NOISY[:1], NOISY[1:]:
        for decision in [gate.emit("before_tool_call", call) for call in calls]:
            [rule] = wait_until(partial(stop_with, decision.event_id))
            tables[rule.plugin] = rule.exception
        rig.write("hookgate.toml", head + "".join(tables.values()))
        reloaded = rig.cli("reload")
        assert reloaded.returncode == 0, reloaded.stderr
    assert passes(NOISY) == [True] * len(NOISY)
    assert passes(STILL_STOPPED) == [False] * len(STILL_STOPPED)
    own = gate.emit("before_tool_call", STILL_STOPPED[0])
    assert wait_until(partial(stop_with, own.event_id))[0].exception == ""
