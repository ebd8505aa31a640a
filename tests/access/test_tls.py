import codecs
import datetime
import json
import ssl
import sys

import pytest
import trustme

from access.keys import (
    GUARD,
    MUTUAL,
    TLS,
    authority,
    issue,
    replace,
    tls_credentials,
    tls_env,
    token,
    trust,
    write_tokens,
)
from cluster.traffic import Traffic, is_right
from hookgate import Credentials
from hookgate_broker import preflight
from hookgate_broker.config.load import load
from hookgate_broker.errors import ConfigError
from rig import free_port, require, tool_call

CERTIFICATES = f"""{MUTUAL}
    [hosts.agent]
    certificate = "host.test"
    [admins.ops]
    certificate = "admin.test"
    [plugins.guard]
    certificate = "plugin.test"
"""
TOKEN = TLS + '[hosts.agent]\ntoken_file = "host.token"'


def serve(rig, config):
    rig.address = rig.env["HOOKGATE_ADDRESS"] = f"127.0.0.1:{free_port()}"
    rig.plugin("guard", GUARD)
    return rig.serve(config, wait="listening on")


def reason(rig, credentials):
    client = rig.client(credentials=credentials, connect_timeout=0.5)
    decision = client.emit("before_tool_call", tool_call())
    assert (decision.outcome, decision.failure) == ("block", "broker_unavailable")
    return decision.reason


def served(rig):
    host, port = rig.address.split(":")
    return ssl.get_server_certificate((host, int(port)))


@pytest.mark.parametrize("windows", [False, True])
def test_mutual_tls_works_for_hosts_plugins_and_the_command_line(rig, windows):
    authority(rig, "host", "plugin", "admin")
    for path in [*rig.dir.glob("*.pem"), *rig.dir.glob("*.key")] * windows:
        path.write_bytes(codecs.BOM_UTF8 + path.read_bytes().replace(b"\n", b"\r\n"))
    broker = serve(rig, CERTIFICATES)
    rig.service("guard.py", env=tls_env(rig, "plugin"))
    by_name = rig.address.replace("127.0.0.1", "localhost")
    assert is_right(rig.client(by_name, credentials=tls_credentials(rig, "host")), 1)
    emit = "emit", "before_tool_call", json.dumps(tool_call())
    assert rig.cli(*emit, env=tls_env(rig, "host")).returncode == 0
    assert rig.status(env=tls_env(rig, "admin"))["ready"]
    broker.terminate()
    assert broker.wait() == 0


def test_a_certificate_counts_only_if_it_is_current_and_from_the_authority(rig):
    ca = authority(rig, "host")
    issue(rig, trustme.CA(), "foreign", "host.test")
    issue(rig, ca, "expired", "host.test", not_after=datetime.datetime(2020, 1, 1))
    issue(rig, ca, "wildcard", "*.test")
    issue(rig, ca, "named", "other.test", common_name="host.test")
    serve(rig, MUTUAL + '[hosts.agent]\ncertificate = "host.test"')
    for name in (None, "foreign", "expired", "wildcard", "named"):
        reason(rig, tls_credentials(rig, name))
    reason(rig, Credentials())
    assert is_right(rig.client(credentials=tls_credentials(rig, "host")))


def test_a_client_trusts_only_a_broker_with_the_right_name_and_authority(rig):
    ca = authority(rig, broker=["other.test"])
    write_tokens(rig, "host")
    serve(rig, TOKEN)
    credentials = tls_credentials(rig, token=token("host"))
    reason(rig, credentials)
    issue(rig, trustme.CA(), "broker", "127.0.0.1")
    reason(rig, credentials)
    issue(rig, ca, "broker", "127.0.0.1")
    assert is_right(rig.client(credentials=credentials))


def test_every_certificate_and_the_authority_are_rotated_under_load(rig):
    old, new = authority(rig, "host", "plugin", "admin"), trustme.CA()
    serve(rig, CERTIFICATES)
    rig.service("guard.py", env=tls_env(rig, "plugin"))
    issue(rig, old, "stale", "host.test")
    with Traffic(rig.client(credentials=tls_credentials(rig, "host"))) as traffic:
        trust(rig, old, new)
        issue(rig, new, "broker", "127.0.0.1")
        for name in ("host", "plugin", "admin"):
            issue(rig, new, name)
        traffic.flow()
        trust(rig, new)
        assert rig.cli("plugin", "restart", "guard", env=tls_env(rig, "admin")).returncode == 0
        assert is_right(rig.client(credentials=tls_credentials(rig, "host")))
    reason(rig, tls_credentials(rig, "stale"))


@pytest.mark.parametrize("damage", ["deleted", "mismatched"])
def test_the_old_certificate_serves_while_the_files_are_unusable(rig, damage):
    ca = authority(rig, "other")
    write_tokens(rig, "host")
    broker = serve(rig, TOKEN)
    first = served(rig)
    (rig.dir / "broker.pem").unlink()
    if damage == "mismatched":
        (rig.dir / "other.pem").rename(rig.dir / "broker.pem")
    assert [served(rig) for _ in range(3)] == [first] * 3
    issue(rig, ca, "broker", "127.0.0.1")
    assert served(rig) == (rig.dir / "broker.pem").read_text() != first
    broker.wait_for("new connections use them")
    assert broker.log.count("keeping the old certificate") == 1


@pytest.mark.parametrize(
    ("name", "content", "problem"),
    [
        ("ca.pem", b"", "ca.pem holds no PEM certificate"),
        ("broker.key", b"junk", "are not a PEM certificate and its unencrypted key"),
        ("broker.pem", None, "broker.pem: No such file"),
    ],
)
def test_a_bad_tls_file_is_named_by_the_broker_and_by_its_peers(rig, name, content, problem):
    authority(rig)
    (rig.dir / name).unlink()
    if content is not None:
        replace(rig, name, content)
    with pytest.raises(ConfigError, match=problem):
        preflight.check(load(rig.write("hookgate.toml", MUTUAL)), [])
    rig.address = rig.env["HOOKGATE_ADDRESS"] = f"127.0.0.1:{free_port()}"
    assert problem in reason(rig, tls_credentials(rig, "broker"))
    plugin = rig.run(sys.executable, rig.plugin("guard", GUARD), env=tls_env(rig, "broker"))
    assert (plugin.returncode, plugin.stderr.count("\n")) == (1, 1)
    assert problem in plugin.stderr


def test_a_certificate_without_alternative_names_goes_by_its_common_name(rig):
    authority(rig).private_key_pem.write_to_path(rig.dir / "ca.key")
    request = "req -x509 -nodes -newkey rsa:2048 -subj /CN=agent -keyout host.key -out host.pem"
    made = rig.run(require("openssl"), *request.split(), "-CA", "ca.pem", "-CAkey", "ca.key")
    assert made.returncode == 0, made.stderr
    serve(rig, MUTUAL + '[hosts.agent]\ncertificate = "agent"')
    assert is_right(rig.client(credentials=tls_credentials(rig, "host")))
