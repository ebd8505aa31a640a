"""Searches, which really run here, in a folder of made-up files."""

import shlex
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hookgate_broker.testing import Harness
from hookgate_guards import paths
from hookgate_guards._base.entry import Entry
from rig import require, tool_call

SECRET = "otter-42"


class Project:
    """A folder with protected files, and a guard for it."""

    def __init__(self, folder, hooks=None, no_read=(".env*", "config/private/**")):
        self.folder = folder
        tables = {"plugins": {"paths": {"hooks": hooks}}}
        plugin = paths.build(Entry("paths", folder / "hookgate.toml", tables))
        settings = {"no_read": list(no_read), "allow": [".env.example"]}
        self.harness = Harness(plugin, config={"plugins": {"paths": {"settings": settings}}})

    def emit(self, hook, payload):
        decision = self.harness.emit(hook, payload | {"context": {"cwd": str(self.folder)}})
        assert decision.failure is None, decision.reason
        return decision

    def before(self, tool="Bash", **parameters):
        return self.emit("before_tool_call", tool_call(tool, **parameters))

    def after(self, result, tool="Bash", **parameters):
        call = tool_call(tool, **parameters) | {"result": result}
        return self.emit("after_tool_call", call).payload["result"]

    def run(self, command):
        result = subprocess.run(command, shell=True, cwd=self.folder, capture_output=True)
        return result.stdout.decode()


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    files = {
        ".env": f"# local\nDB_PASS={SECRET}\n",
        ".env.example": "DB_PASS=\nSAMPLE=1\n",
        "api/v 1/.env.local": f"MAIL={SECRET}\n",
        "config/private/keys.yml": f"signing: {SECRET}\n",
        "src/app.py": "DB = connect()  # TODO\n",
    }
    for name, text in files.items():
        (tmp_path / "shop" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "shop" / name).write_text(text)
    return tmp_path / "shop"


SEARCHES = [
    "grep -r DB .", "grep -rh DB", "grep -rniE 'mail|x' api", "grep -r signing *", "grep -r DB *",
    "grep -r TODO .", "grep -rl DB .", "grep -rc DB .", "grep -r DB src", "grep -r SAMPLE .",
    "grep -rv TODO .", "grep -r -A1 local .", r"grep -r 'nope\|MAIL' .", "grep -r 'nope|MAIL' .",
    "grep -rF 'D.' .", "grep -rw DB .", "grep -r db .", "grep -r -e nope -e MAIL .",
    "grep -r --include='*.py' DB .", "grep -r --exclude='.env*' DB .", "egrep -R 'DB_.+=o' .",
    "grep -r --exclude-dir=api MAIL .", "cd api && grep -r MAIL . | cut -d= -f2",
    "grep -rl DB . | xargs cat", "grep -d recurse DB .", "grep -r signing config",
    "find . -type f -exec grep DB {} +", "find . -type f -exec grep TODO {} +",
    "find . -type f -print0 | xargs -0 grep MAIL", "find . -name '*.py' -exec grep DB {} +",
    "find api -type f -exec cat {} +", "find . -name '*.local' -exec cat {} +",
    "find . -type f ! -name '.env*' -exec grep DB {} +", "find . -type f -exec wc -l {} +",
    "find . -path ./api -prune -o -type f -exec grep MAIL {} +", "diff -rN api src",
    "find . -type f -mmin -60 -exec grep DB {} +", "diff -rq api src", "grep -r '^$' .",
    "find . -maxdepth 1 -type f -exec grep MAIL {} +", "find . -maxdepth 1 -exec grep DB {} +",
]  # fmt: skip


def wrongly_judged(project, commands):
    return [
        command
        for command in commands
        if project.before(command=command).proceed == (SECRET in project.run(command))
    ]


def test_a_search_is_stopped_exactly_when_it_would_show_a_protected_file(folder):
    assert wrongly_judged(Project(folder, ["before_tool_call"]), SEARCHES) == []


def test_git_grep_is_stopped_only_for_a_tracked_file(folder):
    require("git")
    project = Project(folder)
    project.run("git init -q && git add src api")
    commands = ["git grep DB", "git grep MAIL", "git grep MAIL -- '*.py'", "git -C api grep MAIL"]
    commands += ["git grep --untracked DB", "git grep --no-index DB", "git grep MAIL -- ':!api'"]
    commands += ["git grep -n MAIL api", "git show ':api/v 1/.env.local'", "git show :src/app.py"]
    commands += ["git ls-files -z | xargs -0 grep -h MAIL", "git ls-files | xargs grep DB"]
    assert wrongly_judged(project, commands) == []


def test_a_protected_files_part_of_a_git_diff_is_taken_out(folder):
    require("git")
    project = Project(folder)
    output = project.run("git init -q && git add . && git diff --cached")
    shown = project.after(output, command="git diff --cached")
    assert SECRET in output
    assert SECRET not in shown
    assert "+SAMPLE=1" in shown
    assert "+DB = connect()" in shown


def test_only_a_hosts_own_search_tool_is_trusted_to_skip_ignored_files(folder):
    require("git")
    project = Project(folder)
    project.run("git init -q && echo .env > .gitignore")
    assert project.before("Grep", pattern="DB").proceed
    assert project.before("mcp__code__grep", pattern="DB").outcome == "block"


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.text("DBx_=.*+?|()^$\\[]", min_size=1, max_size=4), st.sampled_from("GEFiw"))
def test_no_pattern_shows_a_protected_file(tmp_path_factory, pattern, option):
    folder = tmp_path_factory.mktemp("shop")
    (folder / ".env").write_text(f"DB_PASS={SECRET}\n")
    project = Project(folder)
    command = f"grep -r{option} {shlex.quote(pattern)} ."
    assert not (project.before(command=command).proceed and SECRET in project.run(command))


def test_ripgrep_leaves_out_hidden_and_ignored_files(folder):
    require("git")
    project = Project(folder)
    project.run("git init -q && echo /.env > .gitignore")
    shows = ["rg signing", "rg --hidden MAIL", "rg -uu DB", r"rg -. 'MA\w+'", "rg -g '.e*' DB"]
    shows += ["rg -t yaml signing", "rg -S --hidden mail", "rg -g '*.{yml,py}' signing"]
    harmless = ["rg MAIL", "rg --hidden DB", "rg -u DB", "rg -t py signing", "rg --files -uu"]
    harmless += ["rg -uu -g '!.env*' DB", "rg -g '*.py' signing", "ls | rg signing"]
    assert [c for c in shows + harmless if project.before(command=c).proceed] == harmless


def test_the_advice_names_the_file_and_none_of_its_text(folder):
    decision = Project(folder).before(command="grep -r DB .")
    assert decision.outcome == "block"
    assert "--exclude=.env" in decision.reason
    assert SECRET not in decision.reason
    assert Project(folder).before(command="grep -r DB . --exclude=.env").proceed


@pytest.mark.parametrize("tool", ["Grep", "grep_search", "search_file_content", "mcp__code__grep"])
def test_a_hosts_search_tool_is_judged_likewise(folder, tool):
    project = Project(folder)
    assert project.before(tool, pattern="DB").outcome == "block"
    assert project.before(tool, pattern="MAIL", path="api").outcome == "block"
    assert project.before(tool, pattern="TODO").proceed
    assert project.before(tool, pattern="DB", path="src").proceed
    assert project.before(tool, pattern="DB", glob="*.py").proceed
    assert project.before(tool, pattern="DB", glob="!.env*").proceed
    assert project.before(tool, pattern="DB", output_mode="files_with_matches").proceed


def test_reading_many_files_is_a_search_for_everything(folder):
    project = Project(folder)
    assert project.before("read_many_files", include=["api/**/*"]).outcome == "block"
    assert project.before("read_many_files", include=["**/*.py"]).proceed


@pytest.mark.parametrize("command", ["grep -r DB .", "grep -rn -B1 DB .", "grep -r -B1 = ."])
def test_lines_of_a_tree_that_the_guard_cannot_see_are_taken_out_of_the_result(folder, command):
    output = Project(folder).run(command)
    remote = Project(folder.parent / "elsewhere")
    assert remote.before(command=command).proceed
    shown = remote.after({"stdout": output, "code": 0}, command=command)["stdout"]
    assert SECRET in output
    assert SECRET not in shown
    assert "# local" not in shown
    assert "connect()" in shown
    assert ".env.example" in shown
    assert "withheld" in shown


def test_results_under_headings_are_filtered_and_other_results_are_left_alone(folder):
    project = Project(folder)
    found = f"---\nFile: .env\nL2: DB_PASS={SECRET}\n---\nFile: a.py\nL1: DB\n"
    shown = project.after(found, "grep_search", pattern="DB")
    assert SECRET not in shown
    assert shown.endswith("---\nFile: a.py\nL1: DB\n")
    prose = ".env: holds your settings\n"
    assert project.after(prose, command="cat README") == prose
    mention = "./.gitignore:1:.env\n./.env\n"
    assert project.after(mention, command="grep -rn env .; ls") == mention
