import json
import re
import socket
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from access.keys import GUARD, replace, token, write_tokens
from cluster.traffic import Traffic, is_right
from hookgate import Credentials
from hookgate._protocol.credentials import split_tokens
from hookgate_broker import preflight
from hookgate_broker.config.load import load
from hookgate_broker.errors import ConfigError
from rig import free_port, tool_call, wait_until

CONFIG = """
    [hosts.agent]
    token_file = "host.token"
    [admins.ops]
    token_env = "OPS_TOKEN"
    [plugins.guard]
    token_file = "plugin.token"
"""
ADMIN = {"HOOKGATE_TOKEN": token("admin")}


def serve(rig, config=CONFIG, env=None):
    rig.address = rig.env["HOOKGATE_ADDRESS"] = f"127.0.0.1:{free_port()}"
    rig.plugin("guard", GUARD)
    return rig.serve(config, env={"OPS_TOKEN": token("admin")} | (env or {}), wait="listening on")


@given(
    st.lists(st.from_regex(r"[!-~]{1,40}", fullmatch=True), min_size=1, max_size=4),
    st.sampled_from(["", "\ufeff"]),
    st.sampled_from(["\n", "\r\n", "\r", " \n\n"]),
)
def test_tokens_read_the_same_however_their_files_were_saved(tokens, bom, end):
    assert split_tokens("".join(bom + one + end for one in tokens), "file") == tokens


def test_tokens_work_from_files_and_the_environment_and_are_never_logged(rig):
    for name in ("host", "plugin"):
        replace(rig, f"{name}.token", f"\ufeff{token(name)}\r\n\r\n".encode())
    broker = serve(rig, CONFIG + '[log]\npath = "decisions.jsonl"\npayloads = true')
    plugin = rig.service("guard.py", env={"HOOKGATE_TOKEN_FILE": "plugin.token"})
    assert is_right(rig.client(credentials=Credentials(token=token("host"))))
    emit = "emit", "before_tool_call", json.dumps(tool_call())
    results = [
        rig.cli(*emit, env={"HOOKGATE_TOKEN_FILE": "host.token"}),
        rig.cli(*emit, env={"HOOKGATE_TOKEN": f"\ufeff{token('host')}\r"}),
        rig.cli("reload", env=ADMIN),
        rig.cli(*emit, "--timeout", "1", env={"HOOKGATE_TOKEN": token("stranger")}),
        rig.cli("status", env={"HOOKGATE_TOKEN": token("host")}),
    ]
    assert [result.returncode for result in results] == [0, 0, 0, 1, 1]
    assert "host 'agent' may not use the admin service" in results[-1].stderr
    broker.terminate()
    broker.wait()
    journal = (rig.dir / "decisions.jsonl").read_text()
    assert '"agent"' in journal
    assert '"ops"' in journal
    printed = "".join(result.stdout + result.stderr for result in results)
    assert "secret-of" not in journal + broker.log + plugin.log + printed


def test_a_refused_host_is_blocked_and_told_why(rig):
    write_tokens(rig, "host", "plugin")
    serve(rig)
    for credentials, why in [
        (Credentials(token=token("stranger")), "does not know this token"),
        (Credentials(token_file=rig.dir / "absent"), "No such file"),
    ]:
        decision = rig.client(credentials=credentials).emit("before_tool_call", tool_call())
        assert (decision.outcome, decision.failure) == ("block", "broker_unavailable")
        assert why in decision.reason


@pytest.mark.parametrize(
    ("entry", "content", "problem"),
    [
        ("", b"", "give it a token_file"),
        ('token_file = "absent"', b"", "cannot read"),
        ('token_file = "t"', b"\r\n", "is empty"),
        ('token_file = "t"', b"secret-of-it", "at least 16 characters"),
        ('token_file = "t"', b"Bearer secret-of-it-0123456789", "without spaces"),
        ('token_file = "t"', token("it").encode("utf-16"), "printable ASCII"),
        (
            'token_file = "t"\n[admins.b]\ntoken_file = "t"',
            b"secret-of" * 2,
            "same token as hosts.a",
        ),
        (f'token_env = "{token("it")}"', b"", "is not set"),
        ('certificate = "a.test"', b"", "needs tls.client_ca_file"),
    ],
)
def test_a_bad_credential_in_the_config_is_named_and_not_shown(rig, entry, content, problem):
    replace(rig, "t", content)
    with pytest.raises(ConfigError, match=re.escape(problem)) as caught:
        preflight.check(load(rig.write("hookgate.toml", f"[hosts.a]\n{entry}")), [])
    assert "secret-of" not in str(caught.value)


def test_tokens_are_rotated_under_load_without_failing_an_event(rig):
    write_tokens(rig, "host", "plugin")
    for name in ("host", "plugin"):
        replace(rig, f"{name}.mine", token(name).encode())
    broker = serve(rig)
    plugin = rig.service("guard.py", env={"HOOKGATE_TOKEN_FILE": "plugin.mine"})

    def accept(*generations):
        for name in ("host", "plugin"):
            replace(rig, f"{name}.token", "\n".join(token(name + g) for g in generations).encode())
        assert rig.cli("reload", env=ADMIN).returncode == 0

    with Traffic(rig.client(credentials=Credentials(token_file=rig.dir / "host.mine"))) as traffic:
        accept("2", "")
        for name in ("host", "plugin"):
            replace(rig, f"{name}.mine", token(name + "2").encode())
        traffic.flow()
        accept("2")
        wait_until(lambda: plugin.log.count("is attached") == 2)
    assert "its credential has changed" in broker.log
    old = rig.client(credentials=Credentials(token=token("host")), connect_timeout=0.5)
    assert not is_right(old)


def test_a_proxy_in_the_environment_gets_no_traffic(rig):
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        url = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        for name in ("http_proxy", "https_proxy", "grpc_proxy", "all_proxy"):
            rig.env[name] = rig.env[name.upper()] = url
        write_tokens(rig, "host", "plugin")
        serve(rig)
        rig.start(sys.executable, "guard.py", env={"HOOKGATE_TOKEN": token("plugin")})
        wait_until(lambda: rig.status(env=ADMIN)["ready"])
        emit = "emit", "before_tool_call", json.dumps(tool_call())
        assert rig.cli(*emit, env={"HOOKGATE_TOKEN": token("host")}).returncode == 0
        proxy.setblocking(False)
        with pytest.raises(BlockingIOError):
            proxy.accept()
