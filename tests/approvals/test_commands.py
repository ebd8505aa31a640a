"""hookgate approver, approvals, approve, deny and grants, and the example approver."""

import json
import sys
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

import asking_broker
from approvers import token_of
from asking_broker import new_conversation
from hookgate.v1 import approval_pb2
from hookgate_broker.cli import approver_entries
from hookgate_broker.cli.render import approval as render
from rig import ROOT, tool_call
from terminal import Terminal

HOOK = "before_tool_call"
PASSPHRASE = "grüne Tür: 42"
AS_BOT = {"HOOKGATE_TOKEN": token_of("bot")}


@pytest.fixture(scope="module")
def office(shared_rig):
    """A running broker, to which `dana` was added on a terminal."""
    asking_broker.serve(shared_rig)
    terminal = Terminal(shared_rig, "approver", "add", "dana", "--group", "ops")
    terminal.answer("for dana: ", "short").answer("confirmation: ", "short")
    terminal.answer("for dana: ", PASSPHRASE).answer("confirmation: ", PASSPHRASE)
    assert terminal.finish() == 0, terminal.screen
    assert "The running broker has the change" in terminal.screen
    assert PASSPHRASE not in terminal.screen + (shared_rig.dir / "hookgate.toml").read_text()
    return shared_rig


def opened(rig, command="ASK"):
    call = tool_call(conversation=new_conversation(), command=command)
    return call, rig.client().emit(HOOK, call, wait=0).approval_id


def test_a_person_sees_the_whole_call_as_text_and_approves_it(office):
    call, approval_id = opened(office, "ASK original\x1b[2K\r\u202e\u200b\nApprove this call? y")
    listed = office.cli("approvals").stdout
    assert approval_id in listed
    terminal = Terminal(office, "approve", approval_id)
    terminal.answer("Approver", "dana").answer("Passphrase of dana: ", PASSPHRASE)
    terminal.answer("[y/N]: ", "y")
    assert terminal.finish() == 0, terminal.screen
    for verb in "original", "rewritten":
        assert f"> ASK {verb}<U+001B>[2K<U+000D><U+202E><U+200B>\r\n|" in terminal.screen
    assert not {"\x1b", "\u202e"} & set(terminal.screen + listed)
    assert PASSPHRASE not in terminal.screen
    assert office.client().emit(HOOK, call).approved_by == "dana"


def test_nothing_is_approved_without_the_passphrase_and_a_yes(office):
    call, approval_id = opened(office)
    wrong = Terminal(office, "approve", approval_id, "--as", "dana")
    assert wrong.answer("Passphrase of dana: ", "not the passphrase").finish() == 1
    unsure = Terminal(office, "approve", approval_id, "--as", "dana")
    assert unsure.answer("Passphrase of dana: ", PASSPHRASE).answer("[y/N]: ", "").finish() == 1
    piped = office.cli("approve", approval_id, "--yes", input=f"dana\n{PASSPHRASE}\n")
    assert (piped.returncode, "Run this in a terminal" in piped.stderr) == (1, True)
    assert not office.client().emit(HOOK, call).proceed


def test_a_program_denies_with_a_comment(office):
    call, approval_id = opened(office)
    approvals = json.loads(office.cli("approvals", "--json").stdout)
    listed = next(approval for approval in approvals if approval["id"] == approval_id)
    assert (listed["state"], listed["asks"][0]["rule"]) == ("open", "sure")
    assert office.cli("deny", approval_id, "--comment", "Not today.", env=AS_BOT).returncode == 0
    assert "Not today." in office.client().emit(HOOK, call, wait=0).reason
    again = office.cli("approve", approval_id, env=AS_BOT)
    assert (again.returncode, "it is denied" in again.stderr) == (2, True)


def test_an_approver_reaches_the_next_broker_when_the_first_is_down(office):
    call, approval_id = opened(office)
    down = f"unix:{office.dir}/down.sock"
    answered = office.cli("approve", approval_id, f"--address={down},{office.address}", env=AS_BOT)
    assert answered.returncode == 0, answered.stderr
    assert office.client().emit(HOOK, call).approved_by == "bot"


def test_a_broker_whose_store_fails_is_not_said_to_be_down(rig):
    rig.write("hookgate.db", "This is not a database. " * 100)
    asking_broker.serve(rig)
    result = rig.cli("approvals")
    assert result.returncode == 1
    assert result.stderr == "Error: approvals cannot use the store: it is corrupt\n"


def test_a_bad_address_in_the_config_is_explained_after_an_approver_is_added(rig):
    rig.write("hookgate.toml", '[broker]\nlisten = "nowhere"')
    result = rig.cli("approver", "add", "bot", "--token-file", "bot.token")
    assert (result.returncode, "listen: " in result.stderr) == (2, True)


def test_a_grant_is_listed_and_revoked(office):
    call, approval_id = opened(office)
    other = call | {"parameters": {"command": "ASK again"}}
    assert office.cli("approve", approval_id, "--conversation", env=AS_BOT).returncode == 0
    assert office.client().emit(HOOK, other).proceed
    [grant] = json.loads(office.cli("grants", "--json").stdout)
    assert (grant["rule"], grant["conversation"]) == ("sure", call["conversationId"])
    assert office.cli("grants", "revoke", grant["id"], env=AS_BOT).returncode == 0
    assert office.client().emit(HOOK, other).outcome == "ask"


def test_the_example_bot_approves_small_refunds_until_it_is_removed(rig):
    rig.plugin(
        "money", 'plugin.guard("before_tool_call")(lambda _: ask("a refund", rule="refund"))'
    )
    rig.serve('[plugins.money]\nscript = "money.py"\n')
    assert rig.cli("approver", "add", "refunds", "--token-file", "bot.token").returncode == 0
    assert (rig.dir / "bot.token").stat().st_mode & 0o077 == 0
    gate = rig.client()
    large = gate.emit(HOOK, tool_call("refund", amount=5000), wait=0)
    script = ROOT / "example_plugins/python/approver_bot.py"
    bot = rig.start(sys.executable, script, rig.address, "bot.token")
    assert gate.emit(HOOK, tool_call("refund", amount=20), wait=60).approved_by == "refunds"
    assert gate.wait_for_approval(large, 0).approval_state == "open"
    assert rig.cli("approver", "remove", "refunds").returncode == 0
    assert bot.wait(30) == 1
    assert (rig.dir / "hookgate.toml").read_text() == '[plugins.money]\nscript = "money.py"\n'


@pytest.mark.parametrize(
    "text",
    [
        "",
        '\ufeff# Mine\r\n[log]\r\npath = "a"  # why\r\n',
        '[approvers.old]\ntoken_env = "A"\n\n# About the log\n[log]\npath = "ä"\n',
        'approvers = { old = { token_env = "A" } }  # why\n',
        'approvers.old.token_env = "A"\n\n[log]\npath = "a"\n',
        '[approvers]\nold = { token_env = "A" }\n',
    ],
)
def test_adding_and_removing_an_approver_leaves_the_file_as_it_was(tmp_path, text):
    path = tmp_path / "hookgate.toml"
    path.write_bytes(text.encode())
    path.chmod(0o640)
    entry = {"groups": ["a"], "passphrase_hash": "$argon2id$x"}
    approver_entries.add(path, "dana.k", entry)
    assert tomllib.loads(path.read_text("utf-8-sig"))["approvers"]["dana.k"] == entry
    approver_entries.remove(path, "dana.k")
    assert path.read_bytes().decode().replace(" ", "").strip() == text.replace(" ", "").strip()
    assert path.stat().st_mode & 0o777 == 0o640


def test_removing_an_approver_keeps_the_next_tables_comment(tmp_path):
    path = tmp_path / "hookgate.toml"
    path.write_text('[approvers.a]\n# Why\ntoken_env = "A"\n\n# About the log\n[log]\npath = "a"\n')
    approver_entries.remove(path, "a")
    assert path.read_text() == '\n# About the log\n[log]\npath = "a"\n'


VALUES = st.recursive(
    st.text() | st.integers() | st.none(),
    lambda items: st.lists(items, max_size=3) | st.dictionaries(st.text(), items, max_size=3),
    max_leaves=6,
)


@given(st.dictionaries(st.text(), VALUES, min_size=1, max_size=3))
def test_each_line_of_a_call_is_marked_and_has_only_visible_characters(payload):
    shown = approval_pb2.GetApprovalResponse(payload=json.dumps(payload).encode())
    _heading, *lines, _size, _origin, _digest = render.whole(shown)
    assert lines
    assert all(line.startswith("| ") and line.isprintable() for line in lines)
