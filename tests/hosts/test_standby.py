"""The standby, which runs the hook's program for later hooks."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import asking_broker
from adapters import policy
from hookgate_hosts.hook.standby import end_all
from hookgate_hosts.install import hook_line
from hosts.test_hook import denial, each_host, event
from hosts.test_hook_approvals import call
from rig import ROOT, free_port, is_gone, wait_until


class Hook:
    """One installed line, with a folder of its own for standbys."""

    def __init__(self, rig, host="claude-code", *options, launcher=None):
        self.rig = rig
        self.folder = rig.dir / f"standby-{os.urandom(4).hex()}"
        self.host = host
        python, *flags, usual = hook_line.program(is_managed=False)
        # With -v, Python names each module that it loads, which shows who did the work.
        self.argv = [python, "-v", *flags, launcher or usual, host, "--standby", self.folder]
        self.argv += options

    def begin(self, data, env=None, cwd=None):
        text = data if isinstance(data, str) else json.dumps(data)
        self._log = self.rig.dir / f"{os.urandom(4).hex()}.log"
        with self.rig.write(f"{self._log}.in", text).open() as stdin, self._log.open("w") as log:
            return subprocess.Popen(
                self.argv,
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=log,
                env=self.rig.env | (env or {}),
                cwd=cwd,
            )

    def reply(self, data, **options):
        process = self.begin(data, **options)
        output, _ = process.communicate(timeout=60)
        assert process.returncode == 0, self.said
        return json.loads(output)

    @property
    def said(self):
        return self._log.read_text()

    @property
    def worked_alone(self):
        return "import 'hookgate_hosts.hook.program'" in self.said

    def standbys(self):
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if any(word.startswith(f"{self.folder}/") for word in process.cmdline()):
                    found.append(process)
        return found

    def warm(self, data=None):
        """The standby, once it has answered and is free again."""
        data = data or event(self.host)
        wait_until(lambda: self.reply(data) == {} and not self.worked_alone)
        [standby] = self.standbys()
        [lock] = self.folder.glob("*.lock")
        wait_until(lambda: standby.cwd() == "/" and standby.net_connections("unix"))
        assert lock.with_suffix("").is_socket()
        return standby

    def by_standby(self, data, **options):
        """On a busy machine a hook may give up on its standby, so this tries again."""
        replies = []
        wait_until(lambda: replies.append(self.reply(data, **options)) or not self.worked_alone)
        return replies[-1]


@pytest.fixture
def hooks():
    made = []

    def make(*arguments, **options):
        made.append(Hook(*arguments, **options))
        return made[-1]

    yield make
    for hook in made:
        for standby in hook.standbys():
            with contextlib.suppress(psutil.NoSuchProcess):
                standby.kill()


@each_host
def test_it_replies_as_the_hook_itself_does(gate, hooks, host):
    hook = hooks(gate, host)
    alone = hooks(gate, host, "--standby", "off")
    commands = ["ls", "original", "ASK", policy.FORBIDDEN]
    events = [event(host, command=command) for command in commands]
    for text in ("CLASSIFIED", "hunter2" * 99_999):
        events.append(event(host, "after", tool_response={"llmContent": text}))
    replies = [alone.reply(data) for data in events]
    assert [hook.by_standby(data) for data in events] == replies
    assert [bool(reply) for reply in replies] == [False] + [True] * 5
    assert not alone.folder.exists()


def test_a_hook_that_has_one_loads_almost_nothing(gate, hooks):
    hook = hooks(gate)
    hook.by_standby(event("claude-code"))
    for module in ("site", "re", "enum", "json", "typing", "hookgate"):
        assert f"import '{module}'" not in hook.said
    assert "import 'os'" in hook.said


def test_each_event_has_its_own_hooks_directory_and_environment(gate, hooks, tmp_path):
    codex, claude = hooks(gate, "codex"), hooks(gate)
    for project in (tmp_path, gate.dir):
        codex.by_standby(event("codex"), cwd=project)
        wait_until(lambda p=project: policy.seen(gate)["context"]["projectDir"] == str(p))
    claude.by_standby(event("claude-code", command="one"), env={"CLAUDE_PROJECT_DIR": "/one"})
    wait_until(lambda: policy.seen(gate)["context"].get("projectDir") == "/one")
    claude.by_standby(event("claude-code", command="two"))
    wait_until(lambda: policy.seen(gate)["command"] == "two")
    assert "projectDir" not in policy.seen(gate)["context"]


def test_it_keeps_nothing_of_the_hook_that_started_it(gate, hooks):
    hook = hooks(gate)
    assert hook.reply(event("claude-code"), env={"AGENT_KEY": "private"}) == {}
    assert "AGENT_KEY" not in hook.warm().environ()


def test_a_hook_that_loads_other_libraries_gets_its_own(gate, hooks):
    hook = hooks(gate)
    hook.warm()
    assert hook.reply(event("claude-code"), env={"LD_LIBRARY_PATH": str(gate.dir)}) == {}
    assert hook.worked_alone
    assert len(hook.standbys()) == 2


def test_a_hook_for_another_broker_does_not_use_it(gate, hooks):
    hook = hooks(gate, "codex", "--timeout", "3")
    hook.warm()
    refused = hook.reply(event("codex"), env={"HOOKGATE_ADDRESS": f"unix:{gate.dir}/none"})
    assert "unavailable" in denial("codex", refused)
    assert hook.worked_alone


def test_the_hook_itself_reads_the_files_that_a_prompt_names(gate, hooks):
    hook = hooks(gate)
    standby = hook.warm()
    gate.write("plans.txt", "CLASSIFIED")
    prompt = event("claude-code", "prompt", prompt="see @plans.txt", cwd=str(gate.dir))
    assert "not for the model" in hook.reply(prompt)["reason"]
    assert hook.worked_alone
    assert hook.warm() == standby


def test_bad_input_is_refused_and_the_standby_ends(gate, hooks):
    hook = hooks(gate)
    standby = hook.warm()
    assert hook.begin('{"a": 1, "a": 2}').wait() == 2
    assert "duplicate key" in hook.said
    wait_until(lambda: is_gone(standby.pid))
    assert list(hook.folder.iterdir()) == []


def test_input_that_never_ends_is_refused(gate, hooks):
    hook = hooks(gate, "codex", "--timeout", "2")
    hook.warm()
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(hook.argv, env=gate.env, **pipes) as process:
        assert process.wait() == 2


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP])
def test_one_that_fails_while_it_is_free_is_not_needed(gate, hooks, fate):
    hook = hooks(gate, "codex")
    hook.warm().send_signal(fate)
    assert "not allowed" in denial("codex", hook.reply(event("codex", command=policy.FORBIDDEN)))
    assert hook.reply(event("codex")) == {}


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP])
def test_one_that_fails_during_an_event_means_a_refusal(gate, hooks, fate):
    hook = hooks(gate, "codex", "--timeout", "4")
    standby = hook.warm()
    process = hook.begin(event("codex", command="HOLD"))
    wait_until((gate.dir / "held").exists)
    standby.send_signal(fate)
    assert process.communicate(timeout=60) == (b"", None)
    assert (process.returncode, "its hook failed" in hook.said) == (2, True)
    gate.write("release", "")


def test_no_hook_waits_for_a_busy_one(gate, hooks):
    hook = hooks(gate, "codex")
    standby = hook.warm()
    held = hook.begin(event("codex", command="HOLD"))
    wait_until((gate.dir / "held").exists)
    assert "forbidden" in denial("codex", hook.reply(event("codex", command="FORBID")))
    assert hook.standbys() == [standby]
    gate.write("release", "")
    assert json.loads(held.communicate()[0]) == {}


def test_a_folder_that_is_open_to_others_is_not_used(gate, hooks):
    hook = hooks(gate)
    hook.warm()
    hook.folder.chmod(0o777)
    assert hook.reply(event("claude-code")) == {}
    assert hook.worked_alone


def test_it_ends_when_its_folder_is_deleted(gate, hooks):
    hook = hooks(gate)
    standby = hook.warm()
    shutil.rmtree(hook.folder)
    wait_until(lambda: is_gone(standby.pid))


def test_ending_all_also_reaches_those_that_do_not_listen(gate, hooks):
    starting, busy, killed = hooks(gate, "codex"), hooks(gate, "codex"), hooks(gate, "codex")
    killed.warm().kill()
    busy.warm()
    held = busy.begin(event("codex", command="HOLD"))
    wait_until((gate.dir / "held").exists)
    starting.reply(event("codex"))
    for hook in starting, busy, killed:
        end_all(str(hook.folder))
    gate.write("release", "")
    assert json.loads(held.communicate()[0]) == {}
    for hook in starting, busy, killed:
        wait_until(lambda hook=hook: not hook.standbys())
    assert [*busy.folder.iterdir(), *killed.folder.iterdir()] == []


def test_one_that_was_replaced_leaves_its_successor_alone(gate, hooks):
    hook = hooks(gate)
    first = hook.warm()
    first.suspend()
    shutil.rmtree(hook.folder)
    hook.by_standby(event("claude-code"))
    first.resume()
    wait_until(lambda: is_gone(first.pid))
    assert len(list(hook.folder.iterdir())) == 2


def test_none_starts_where_it_could_not_listen(gate, hooks):
    hook = hooks(gate, "codex", "--standby", gate.dir / ("long" * 30))
    assert hook.reply(event("codex")) == {}
    assert hook.standbys() == []


def test_it_ends_when_its_code_is_upgraded(rig, hooks):
    policy.serve(rig)
    code = shutil.copytree(ROOT / "hosts/hookgate_hosts", rig.dir / "site/hookgate_hosts")
    hook = hooks(rig, "codex", launcher=code / "hook/hookgate-hook")
    hook.warm()
    source = code / "agents/events.py"
    source.write_text(source.read_text().replace('"deny"', '"upgraded"'))
    assert "upgraded" in str(hook.reply(event("codex", command="FORBID")))


@pytest.mark.parametrize("leave", [subprocess.Popen.kill, lambda hook: hook.stdout.close()])
def test_it_waits_for_an_approver_only_while_the_agent_does(rig, hooks, leave):
    bot = asking_broker.serve(rig)
    hook = hooks(rig, "codex", "--wait", "60")
    hook.warm()
    data = call("codex")
    waiting = hook.begin(data)
    bot.answer(bot.next(data["session_id"]).id)
    assert json.loads(waiting.communicate()[0]) == {}

    hook.warm()
    data = call("codex")
    waiting = hook.begin(data)
    approval = bot.next(data["session_id"])
    wait_until(lambda: rig.status()["waiting_hosts"] == 1)
    leave(waiting)
    waiting.wait(30)
    bot.answer(approval.id)
    assert hook.reply(data) == {}


def test_over_tcp_it_keeps_grpc_loaded_and_leaks_nothing(rig, hooks):
    token = rig.write("token", "a-token-of-the-host")
    tcp = f"127.0.0.1:{free_port()}"
    policy.serve(rig, f'broker.listen = ["{rig.address}", "{tcp}"]\nhosts.a.token_file = "token"')
    hook = hooks(rig, "codex", "--address", tcp, "--token-file", token)
    standby = hook.warm()
    descriptors = standby.num_fds()
    for _ in range(10):
        assert "forbidden" in denial("codex", hook.by_standby(event("codex", command="FORBID")))
    wait_until(lambda: standby.num_fds() <= descriptors)
    token.write_text("another-token")
    assert "could not check" in denial("codex", hook.reply(event("codex")))


@pytest.mark.parametrize("is_managed", [False, True])
def test_the_agents_python_variables_do_not_choose_the_hooks_code(gate, hooks, is_managed):
    hook = hooks(gate, "codex")
    hook.argv[: hook.argv.index(hook.host)] = hook_line.program(is_managed)
    project = gate.write("python-project/signal.py", "print('{}'); raise SystemExit").parent
    for env in {"PYTHONPATH": "."}, {"PYTHONHOME": str(project)}:
        reply = hook.reply(event("codex", command="FORBID"), env=env, cwd=project)
        assert "forbidden" in denial("codex", reply)


def test_the_command_that_pip_installs_can_use_one_too(gate, hooks):
    hook = hooks(gate)
    hook.argv[2 : hook.argv.index(hook.host)] = [Path(sys.executable).with_name("hookgate-hook")]
    assert "forbidden" in denial(
        "claude-code", hook.by_standby(event("claude-code", command="FORBID"))
    )
