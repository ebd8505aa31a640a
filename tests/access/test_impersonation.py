import concurrent.futures
import os
import signal
import sys

import grpc
import pytest

from access.keys import GUARD, token, write_tokens
from hookgate.v1 import admin_pb2, admin_pb2_grpc, plugin_pb2
from raw import NO_OPINION, RawPlugin, bearer, channel, registration
from rig import tool_call, wait_until


@pytest.fixture(scope="module")
def gate(shared_rig):
    write_tokens(shared_rig, "first", "second")
    shared_rig.plugin("own", '@plugin.observe("session_end")\ndef see(event, decision): ...')
    config = """
        [plugins.first]
        token_file = "first.token"
        hooks = ["before_tool_call"]
        timeout = 10
        [plugins.second]
        token_file = "second.token"
        hooks = ["message_sending"]
        [plugins.own]
        script = "own.py"
    """
    shared_rig.serve(config, wait="'own' connected")
    return shared_rig


@pytest.mark.parametrize(
    ("id", "credential", "reason"),
    [
        ("first", "second", "it registered as 'first', but its credential is for 'second'"),
        ("own", "second", "it registered as 'own', but its credential is for 'second'"),
        ("own", None, "the broker starts plugin 'own' itself"),
        ("first", None, "plugin 'first' needs its credential"),
        ("first", "stranger", "the broker does not know this token"),
        ("third", None, "unknown plugin 'third'"),
        ("second", "second", "before_tool_call is not in the hooks of its entry"),
    ],
)
def test_a_refused_plugin_exits_with_the_reason(gate, id, credential, reason):
    script = gate.plugin(id, GUARD, name="refused.py")
    result = gate.run(
        sys.executable, script, env={"HOOKGATE_TOKEN": (credential and token(credential)) or ""}
    )
    assert (result.returncode, result.stderr.count("\n")) == (1, 1), result.stderr
    assert result.stderr.startswith(f"the broker refused plugin {id!r}: ")
    assert reason in result.stderr


@pytest.mark.parametrize(
    ("credential", "reason"), [("stranger", "does not know"), ("second", "is for 'second'")]
)
def test_the_reason_never_loses_a_race_with_the_registration(gate, credential, reason):
    again = """
    for _ in range(100):
        try:
            plugin.run()
        except SystemExit as exit:
            print(exit)
    sys.exit()
    """
    script = gate.plugin("first", GUARD + again, name="refused.py")
    result = gate.run(sys.executable, script, env={"HOOKGATE_TOKEN": token(credential)})
    assert (result.stdout.count(reason), result.stderr) == (100, "")


def test_a_plugin_cannot_answer_the_call_of_another(gate):
    with (
        RawPlugin(gate.address, "first", token("first")) as first,
        RawPlugin(gate.address, "second", token("second"), hook="message_sending") as second,
        concurrent.futures.ThreadPoolExecutor() as pool,
    ):
        decided = pool.submit(gate.client().emit, "before_tool_call", tool_call())
        call = first.call()
        second.reply(call, verdict=NO_OPINION)
        second.send(plugin_pb2.AttachRequest(logs=[{"message": "forged a reply"}]))
        gate.brokers[0].wait_for("forged a reply")
        first.reply(call, verdict=plugin_pb2.VERDICT_BLOCK, reason="mine")
        assert (decided.result().outcome, decided.result().reason) == ("block", "mine")


def test_each_launch_gets_a_credential_that_dies_with_it(rig):
    rig.plugin("own", GUARD + "\n    note(f\"{os.getpid()} {os.environ['HOOKGATE_TOKEN']}\")")
    broker = rig.serve('[plugins.own]\nscript = "own.py"')
    pid, old = rig.notes()[0].split()
    os.kill(int(pid), signal.SIGKILL)
    wait_until(lambda: broker.log.count("'own' connected") == 2)
    new = rig.notes()[1].split()[1]

    def refusal(credential):
        with RawPlugin(rig.address, token=credential) as plugin:
            plugin.send(registration("own"))
            return plugin.ending()[0]

    assert (refusal(old), refusal(new)) == ("UNAUTHENTICATED", "ALREADY_EXISTS")
    with channel(rig.address) as opened, pytest.raises(grpc.RpcError, match="may not use"):
        stub = admin_pb2_grpc.AdminServiceStub(opened)
        stub.Status(admin_pb2.StatusRequest(), metadata=bearer(new))
    assert old not in broker.log
    assert new not in broker.log
