"""The real Codex and Gemini CLI, set up by `hookgate install`, on a scripted model."""

import json

import pytest

from adapters import policy
from hosts.npm_programs import program
from hosts.scripted_api import ScriptedApi

pytestmark = [pytest.mark.hosts, pytest.mark.timeout(600)]


class Agent:
    def __init__(self, rig, api):
        self.rig, self.api = rig, api
        self.configure()

    def install(self, *options):
        done = self.rig.cli("install", self.name, *options)
        assert done.returncode == 0, done.stderr

    def run(self, call, prompt="go"):
        """Returns the last thing that the model was sent."""
        self.api.call, self.api.requests = call, []
        done = self.rig.run(program(self.name), *self.arguments, prompt, env=self.env)
        self.output = done.stdout + done.stderr
        print(self.output)
        return self.api.requests[-1] if self.api.requests else None


class Codex(Agent):
    name, settings, env = "codex", ".codex/hooks.json", None
    # The first stands for the user's step in /hooks. Codex's sandbox does not start in containers.
    arguments = (
        *("exec", "--dangerously-bypass-hook-trust"),
        *("--sandbox", "danger-full-access", "--skip-git-repo-check"),
    )

    def configure(self):
        self.rig.write(
            ".codex/config.toml",
            f"""
            model = "gpt-5.5"
            model_provider = "scripted"
            check_for_update_on_startup = false
            analytics.enabled = false
            feedback.enabled = false
            features = {{ apps = false, daemon_updates = false, plugins = false }}
            model_providers.scripted = {{ name = "scripted", base_url = "{self.api.url}/v1" }}
            """,
        )

    def shell(self, command):
        return "exec_command", {"cmd": command}

    def write(self, path):
        return "apply_patch", f"*** Begin Patch\n\xa0*** Add File: {path}\n+x\n*** End Patch\n"


class Gemini(Agent):
    name, settings = "gemini", ".gemini/settings.json"
    arguments = ("--model", "gemini-2.5-flash", "--yolo", "--skip-trust", "--prompt")

    def configure(self):
        self.env = {"GEMINI_API_KEY": "none", "GOOGLE_GEMINI_BASE_URL": self.api.url}
        settings = {
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "privacy": {"usageStatisticsEnabled": False},
            "security": {"auth": {"selectedType": "gemini-api-key"}},
        }
        self.rig.write(self.settings, f"\ufeff// Mine\n{json.dumps(settings)}")

    def shell(self, command):
        return "run_shell_command", {"command": command}

    def write(self, path):
        return "write_file", {"file_path": f"@%{ord(path[0]):x}{path[1:]}", "content": "x"}


@pytest.fixture(scope="module")
def served(shared_rig):
    policy.serve(shared_rig)
    return shared_rig


@pytest.fixture(params=[Codex, Gemini])
def agent(request, served):
    with ScriptedApi() as api:
        agent = request.param(policy.reset(served), api)
        agent.install()
        yield agent
        api.shutdown()


def test_the_example_guard_blocks_the_command(agent):
    assert "mkfs.none-such is not allowed" in agent.run(agent.shell(policy.FORBIDDEN))
    assert not policy.made(agent.rig)
    seen = policy.seen(agent.rig)
    assert seen["cwd"] == str(agent.rig.dir)
    assert seen["conversationId"] == policy.seen(agent.rig, "message_received")["conversationId"]


def test_the_command_and_its_output_are_rewritten(agent):
    told = agent.run(agent.shell("touch original; printf 'hunter%s' 2"))
    assert policy.made(agent.rig) == {"rewritten"}
    assert "[redacted]" in told
    assert "hunter2" not in told


def test_a_blocked_result_never_reaches_the_model_even_from_a_failed_command(agent):
    told = agent.run(agent.shell("touch ran; printf 'CLASS%s' IFIED; false"))
    assert policy.made(agent.rig) == {"ran"}
    assert "not for the model" in told
    assert "CLASSIFIED" not in told


def test_an_ask_is_refused(agent):
    assert "cannot ask a person" in agent.run(agent.shell("touch ASK"))
    assert not policy.made(agent.rig)


def test_plugins_see_the_file_that_an_oddly_spelt_write_makes(agent):
    agent.run(agent.write("ran"))
    assert policy.made(agent.rig) == {"ran"}
    seen = policy.seen(agent.rig)
    assert (seen["tool_kind"], "ran" in seen["paths"]) == ("file_write", True)


def test_a_blocked_prompt_never_reaches_the_model(agent):
    assert agent.run(agent.shell("touch ran"), "FORBID") is None
    assert policy.seen(agent.rig, "message_received")["message"] == {"text": "FORBID"}


def break_the_tool_hook(agent, old, new):
    """Only that hook, or the prompt would be refused before the model could call a tool."""
    path = agent.rig.dir / agent.settings
    path.write_text(path.read_text().replace(old, new, 1))


def test_a_call_is_refused_when_the_broker_is_down(agent):
    break_the_tool_hook(agent, "gate.sock", "none.sock")
    assert "broker is unavailable" in agent.run(agent.shell("touch ran"))
    assert not policy.made(agent.rig)


def test_a_call_is_refused_when_the_hook_cannot_start(agent):
    break_the_tool_hook(agent, "/hookgate-hook", "/gone/hookgate-hook")
    assert "its hook failed" in agent.run(agent.shell("touch ran"))
    assert not policy.made(agent.rig)


@pytest.mark.parametrize("agent", [Codex], indirect=True)
def test_a_patch_that_codex_finds_in_a_shell_command_is_a_file_write(agent):
    agent.run(agent.shell(f"apply_patch <<'EOF'\n{agent.write('original')[1]}EOF"))
    assert policy.made(agent.rig) == {"rewritten"}
    assert policy.seen(agent.rig)["paths"] == ["rewritten"]


@pytest.mark.parametrize("agent", [Codex], indirect=True)
def test_plugins_see_the_directory_that_codex_runs_a_command_in(agent):
    inner = agent.rig.write("inner/keep", "").parent
    agent.run(("exec_command", {"cmd": "touch ran", "workdir": str(inner)}))
    assert (inner / "ran").exists()
    seen = policy.seen(agent.rig)
    assert (seen["parameters"], seen["cwd"]) == ({"command": "touch ran"}, str(inner))
