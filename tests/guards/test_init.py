"""What `hookgate init` sets up, and what can be installed for it."""

import re
import tomllib

import pytest
from packaging.requirements import Requirement

from hookgate_broker.testing import Harness
from rig import ROOT, tool_call


def stand_in(rig, **modules):
    """Puts modules in the place of the guards' libraries, and returns the environment for it."""
    for name, source in modules.items():
        rig.write(f"site/{name}.py", source)
    return {"PYTHONPATH": str(rig.dir / "site")}


def load(source):
    names = {"__name__": "sample"}
    exec(source, names)
    return Harness(names["plugin"])


ORDINARY = [
    ("before_tool_call", tool_call(command="sudo apt-get install jq")),
    ("before_tool_call", tool_call(command="npm ci --production")),
    ("before_tool_call", tool_call(command="git commit -m 'Document deploy --prod'")),
    ("before_tool_call", tool_call("shell", restart=True)),
    ("before_tool_call", tool_call("web_search", query="otters")),
    ("message_sending", {"message": {"text": "I opened a DRAFT pull request."}}),
]


def test_the_first_plugins_of_init_and_the_readme_leave_ordinary_work_alone(rig):
    rig.cli("init", env=stand_in(rig, kingfisher_sdk="raise ImportError"))
    [readme] = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"))
    for source in (readme, (rig.dir / "first_plugin.py").read_text()):
        gate = load(source)
        for hook, payload in ORDINARY:
            decision = gate.emit(hook, payload)
            assert (decision.outcome, decision.rewritten) == ("pass", False), payload


def test_a_library_that_cannot_load_costs_only_its_own_guard(rig):
    env = stand_in(rig, kingfisher_sdk="raise ImportError('ld-linux is missing')")
    said = rig.cli("init", env=env).stdout
    assert re.findall(r"(?m)^(\w+) +on ", said) == ["shell", "paths", "flow"]
    assert "ld-linux is missing" in said
    assert 'pip install ".[secrets]"' in said
    assert "Traceback" not in said
    assert rig.cli("check").returncode == 0
    plugins = tomllib.loads((rig.dir / "hookgate.toml").read_text())["plugins"]
    assert [name for name, table in plugins.items() if table.get("mode") == "shadow"] == ["flow"]


def test_init_compiles_the_rules_into_the_cache_that_the_guard_will_use(rig):
    home = rig.dir / "new-home"
    home.mkdir()
    env = {"HOME": str(home), "XDG_CACHE_HOME": str(rig.dir / "not-passed-to-plugins")}
    said = rig.cli("init", env=env)
    assert "Preparing secrets" in said.stderr
    assert any(path.is_file() for path in home.rglob("*"))


@pytest.mark.parametrize(("python", "has_cel"), [("3.14", True), ("3.15", False)])
def test_the_guards_extra_asks_for_cel_only_where_it_exists(python, has_cel):
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = extras["optional-dependencies"]
    wanted = {
        requirement.name
        for requirement in map(Requirement, extras["guards"])
        if not requirement.marker or requirement.marker.evaluate({"python_version": python})
    }
    assert ("cel-expr-python" in wanted) == has_cel
    assert [len(extras[guard]) for guard in ("shell", "paths", "secrets", "rules")] == [1] * 4
