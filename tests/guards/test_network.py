"""The `network` guard. Only the test with loopback servers runs a command."""

import contextlib
import ipaddress
import re
import shlex
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from guards.network_cases import SETTINGS, call, cases
from hookgate_broker.approvals.model import UNREADABLE
from hookgate_broker.testing import Harness
from hookgate_guards import network
from hookgate_guards._base.entry import Entry
from hookgate_guards._base.settings import SetupError
from hookgate_guards._net import destinations, hosts
from hookgate_guards.commands import read_command
from rig import missing, require, tool_call

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)


def judge(**values):
    config = {"plugins": {"network": {"settings": values}}}
    gate = Harness(network.build(Entry("network")), config=config)

    def decide(what, **options):
        payload = call(what, **options) if isinstance(what, str) else what
        decision = gate.emit("before_tool_call", payload)
        assert decision.failure is None, (what, decision.reason)
        return decision

    return decide


def test_each_case_gets_its_verdict():
    decide = judge(**SETTINGS)
    wrong = []
    for wanted, text in cases():
        outcome = decide(text).outcome
        if outcome not in (("ask", "block") if wanted == "stop" else (wanted,)):
            wrong.append((wanted, outcome, text))
    assert wrong == []


@pytest.mark.parametrize(
    ("values", "command", "outcome"),
    [
        ({"deny": ["bad.test"]}, "curl other.test", "pass"),
        ({"deny": ["bad.test"]}, "curl $URL", "ask"),
        ({"deny": ["bad.test"], "allow": ["bad.test"]}, "curl bad.test", "block"),
        ({"deny": ["bad.test"], "allow": []}, "curl other.test", "ask"),
        ({"deny": ["bad.test:22"]}, "curl bad.test", "pass"),
        ({"deny": ["bad.test:22"]}, "rsync -e ssh a bad.test:b", "block"),
        ({"deny": ["127.0.0.0/8"]}, "curl app.localhost", "block"),
        ({"deny": ["localhost"]}, "curl http://0:80", "block"),
        ({"allow": ["localhost"]}, "curl 'http://[::1]:3000'", "pass"),
        ({}, "curl other.test", "ask"),
        ({"unlisted": "block"}, "curl other.test", "block"),
        ({"unknown": "block"}, "curl $URL", "block"),
        ({"unknown": "pass"}, "curl $URL", "pass"),
        ({"configured": "ask"}, "pip install a", "ask"),
    ],
)
def test_settings(values, command, outcome):
    assert judge(**values)(command).outcome == outcome


def test_no_two_destinations_share_a_rule():
    decide = judge()
    long = "a" * 60
    commands = ["curl a.test", "curl b.test", "curl 'a[1-20].test'"]
    commands += [f"curl {long}.a.test", f"curl {long}.b.test"]
    assert len({decide(command).rule for command in commands}) == len(commands)
    asked = [one.rule for one in decide("curl a.test b.test").asks]
    assert asked == ["unlisted-host:a.test", "unlisted-host:b.test"]
    # The same text may name another host next time, so it has the rule that nobody can grant.
    assert decide("curl $X").rule == UNREADABLE
    same = ["curl A.test/x", "ssh me@a.test", "URL> https://a.test./y"]
    assert {decide(command).rule for command in same} == {"unlisted-host:a.test"}


def test_a_reason_holds_no_password():
    assert "hunter2" not in judge()("curl https://me:hunter2@a.test/hunter2 hunter2@$X").reason


def test_a_tool_of_no_known_kind_is_judged_by_its_url():
    decide = judge(**SETTINGS)
    assert decide(tool_call("mcp__web__navigate", url="https://bad.test")).outcome == "block"
    assert decide(tool_call("mcp__notes__add", text="https://bad.test")).outcome == "pass"


def test_a_remote_is_looked_up_in_the_repository(tmp_path):
    def git(words):
        identity = ["-c", "user.name=a", "-c", "user.email=a@ok.test"]
        subprocess.run([require("git"), *identity, *words.split()], cwd=tmp_path, check=True)

    git("init -q")
    git("remote add origin git@ok.test:a.git")
    git("remote add mirror https://ok.test/a.git")
    git("remote set-url --push mirror https://bad.test/a.git")
    git("commit -q --allow-empty -m a")
    git("worktree add -q linked")
    decide = judge(**SETTINGS)
    for cwd in (tmp_path, tmp_path / "linked", tmp_path / "src"):
        assert decide("git push; git pull origin; git fetch mirror", cwd=cwd).outcome == "pass"
        assert decide("git push mirror main", cwd=cwd).outcome == "block"


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"alow": []}, "unknown key `alow`"),
        ({"allow": "a.test"}, "settings.allow"),
        ({"allow": ["a.test", "https://b.test"]}, "settings.allow[1]"),
        ({"deny": ["a.*.test"]}, "settings.deny[0]"),
        ({"deny": ["10.0.0.1/8"]}, "settings.deny[0]"),
        ({"deny": ["a.test:99999"]}, "settings.deny[0]"),
        ({"deny": [""]}, "settings.deny[0]"),
        ({"deny": ["*"]}, 'unlisted = "block"'),
        ({"unknown": "deny"}, "settings.unknown"),
    ],
)
def test_a_bad_setting_is_named(values, message):
    with pytest.raises(SetupError, match=re.escape(message)):
        network.check(values, Entry("network"))


def test_check_refuses_bad_settings_of_both_guards(rig):
    for name, line, key in [
        ("network", 'settings.allow = ["https://a.test"]', "settings.allow[0]"),
        ("flow", "settings.private.paths = [1]", "settings.private.paths[0]"),
    ]:
        rig.write("hookgate.toml", f'[plugins.a]\nbuiltin = "{name}"\n{line}\n')
        checked = rig.cli("check")
        assert checked.returncode != 0
        assert key in checked.stdout + checked.stderr


@seeded
@given(st.ip_addresses(v=4), st.integers(1, 4), st.lists(st.sampled_from("dox"), min_size=4))
def test_every_spelling_of_an_ipv4_address_is_the_same_host(address, count, bases):
    numbers = [*address.packed[: count - 1], int.from_bytes(address.packed[count - 1 :])]
    prefixes = {"d": "", "o": "0", "x": "0x"}
    parts = [prefixes[base] + format(n, base) for n, base in zip(numbers, bases, strict=False)]
    assert hosts.canonical(".".join(parts)) == str(address)
    assert hosts.canonical(ipaddress.IPv6Address(f"::ffff:{address}").exploded) == str(address)


PIECES = [*"-:/@[]{},=%\\#. ", "a", "1", "é", "://", "--", "-o", "-x", "-e", "-L", "host=", "run"]
PIECES += ["config", "push", "TCP:", "--resolve", "--connect-to", "-c", "fetch("]


@seeded
@given(
    st.sampled_from([*destinations.PROGRAMS, "git", "python", "iwr"]),
    st.lists(st.lists(st.sampled_from(PIECES), max_size=5).map("".join), max_size=5),
)
def test_any_arguments_give_hosts_in_their_usual_form(program, args):
    for found in read_command(shlex.join([program, *args])).destinations:
        assert found.host is None or hosts.canonical(found.host) == found.host


def test_the_guard_opens_no_connection_and_resolves_no_name():
    script = """if True:
        import sys
        from hookgate_guards.commands import read_command
        seen = []
        sys.addaudithook(lambda name, _: name.startswith("socket.") and seen.append(name))
        found = read_command("curl bücher.test 0x7f.1; ssh localhost").destinations
        print(len(found), seen)"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "3 []\n"


@pytest.fixture
def servers():
    """Two loopback servers on one port. Gives that port, and the list of those that were called."""
    called = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            called.append(self.server.server_address[0])
            self.send_error(404)

        def log_message(self, *_):
            pass

    with contextlib.ExitStack() as stack:
        port = 0
        for host in ("127.0.0.2", "127.0.0.3"):
            try:
                server = stack.enter_context(HTTPServer((host, port), Handler))
            except OSError as error:
                missing(f"a server on {host} ({error})")
            port = server.server_port
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            stack.callback(server.shutdown)
        yield port, called


@pytest.mark.parametrize("program", ["curl -s", "wget -qO-", "git ls-remote"])
def test_real_programs_connect_where_the_guard_says(program, servers, tmp_path):
    port, called = servers
    name, *options = program.split()
    path = require(name)
    for spelling in [
        "127.2:P",
        "2130706434:P",
        "127.0.0.03:P",
        "0x7f000003:P",
        "[::ffff:127.0.0.2]:P",
        "127.0.0.2:P@127.0.0.3:P",
        "127.0.0.2:P\\@127.0.0.3:P",
        "127.0.0.2:P/@127.0.0.3:P",
        "127.0.0.2:P#@127.0.0.3:P",
        "127.0.0.2:P?@127.0.0.3:P",
    ]:
        url = f"http://{spelling}/".replace("P", str(port))
        called.clear()
        env = {"HOME": str(tmp_path)}
        subprocess.run([path, *options, url], env=env, cwd=tmp_path, capture_output=True)
        [found] = read_command(f"{program} {shlex.quote(url)}").destinations
        # Another version may refuse an odd spelling, but none may go elsewhere.
        assert set(called) <= {found.host}, url
        assert called or spelling != "127.0.0.2:P/@127.0.0.3:P"
