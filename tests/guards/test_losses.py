"""Deletions and git's discards, judged in real repositories.

Commands are data for the guard. Only the property test runs any: git's own, in its scratch folder.
"""

import os
import re
import shutil
import subprocess
import time
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import event, given, settings
from hypothesis import strategies as st

from guards.project import BEFORE_ONLY, BOTH, Project
from hookgate_guards import shell
from hookgate_guards.shell import git_process, record
from hookgate_guards.shell.authorship import Authorship
from hookgate_guards.shell.conversation import MAX_PATHS, Conversation, Step, Write
from hookgate_guards.shell.files import content_id
from hookgate_guards.shell.memory import Memories, Sharing
from hookgate_guards.shell.writes import Writes


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "app").create()


DESTROY_A = [
    "git checkout src/a.py", "git checkout src", "git checkout -- .", "git checkout HEAD src",
    "git checkout -f", "git checkout -f main", "git checkout '*.py'", "git checkout s?c",
    "git restore src", "git restore -SW :/", "git restore --source=HEAD src/a.py",
    "git reset --hard", "git reset --hard HEAD", "git switch --discard-changes main",
    "git -C src checkout a.py", "git -C docs reset --hard", "cd docs && git checkout ../src",
    "git -c color.ui=never checkout src", "git rm -f src/a.py", "git rm -rf src",
    "git checkout-index -f -a", "rm src/a.py", "rm -rf src", "rm src/*.py", "rm -r s*/",
    "cd src; rm *", "find . -name '*.py' -delete", "find src -type f | xargs rm", "unlink src/a.py",
    "mv src/a.py old && rm old", "mv src /tmp/x; mv /tmp/x /tmp/y; rm -rf /tmp/y",
    "python3 -c 'import shutil; shutil.rmtree(\"src\")'",
]  # fmt: skip


def test_a_persons_edit_is_asked_about_and_named(project):
    project.write("src/a.py")
    assert project.passed(*DESTROY_A, naming="'src/a.py'") == []


def test_what_git_can_restore_may_go(project):
    assert project.asked(*DESTROY_A, "git clean -fdx") == []


def test_the_agents_own_edit_may_go_beside_a_persons_other_work(project):
    project.write("notes.txt")
    project.agent_edits("src/a.py")
    project.agent_edits("src/a.py")
    assert project.asked(*DESTROY_A) == []


def test_commands_that_leave_a_persons_edit_alone_pass(project):
    project.write("src/a.py")
    project.git("branch", "docs")
    project.git("branch", "v1.x")
    assert not project.asked(
        "git checkout src/b.py", "git checkout docs", "git checkout v1.x", "git checkout -b new",
        "git restore --staged src/a.py", "git rm --cached src/a.py", "git clean -fdx", "git stash",
        "rm -rf docs", "rm src/*.md", "rm src", "find . -name '*.pyc' -delete", "mv src lib",
        "find . -name '*.md' -delete", "cd docs && git checkout .", "git restore . ':!src/a.py'",
    )  # fmt: skip


def test_a_persons_file_stays_theirs_when_the_agent_edits_it_too(project):
    project.write("src/a.py")
    project.agent_edits("src/a.py")
    project.agent(lambda: project.write("src/a.py", "x\n"), command="echo x >> src/a.py")
    assert project.passed("git checkout src/a.py", "rm src/a.py") == []


@pytest.mark.parametrize("hooks", [BEFORE_ONLY, BOTH])
def test_a_persons_edit_during_the_conversation_is_theirs(tmp_path, hooks):
    project = Project(tmp_path / "app", hooks).create()
    project.agent(lambda: project.write("src/b.py"), command="pytest src/b.py")
    project.agent_edits("src/a.py")
    project.write("src/a.py")
    project.agent(lambda: project.write("notes.txt"), command="cat notes.txt")
    project.agent_edits("notes.txt")
    assert project.passed("git checkout src/a.py", "git checkout src/b.py", "rm notes.txt") == []


def test_the_end_of_a_call_separates_its_edit_from_a_persons(tmp_path):
    project = Project(tmp_path / "app", BOTH).create()
    project.agent(lambda: project.write("src/a.py", "x\n"), command="echo x >> src/a.py")
    project.write("src/a.py")
    assert project.passed("git checkout src/a.py") == []


def test_a_call_whose_end_is_not_reported_does_not_run_for_ever(project, monkeypatch):
    monkeypatch.setattr("hookgate_guards.shell.authorship._ASSUMED_DURATION", -(10**9))
    project.agent(lambda: project.write("src/a.py"), command="echo x >> src/a.py")
    assert project.passed("git checkout src/a.py") == []


@pytest.mark.parametrize(
    "command",
    [
        "sed -i s/a/b/ src/*.py",
        "cat > src/a.py <<'END'\nx\nEND",
        "python3 - <<'END'\nopen('src/a.py', 'w').write('x')\nEND",
        "python3 fix.py",
        "git apply <<'END'\n--- a/src/a.py\n+++ b/src/a.py\nEND",
        "awk 1 src/a.py > /tmp/new.py && mv /tmp/new.py src/a.py",
        "patch src/a.py fix.diff",
        "black .",
        "npx eslint --fix src",
        "find src -name '*.py' | xargs sed -i s/a/b/",
        "grep -rl old src | xargs perl -pi -e s/old/new/",
        "python3 -c \"for p in Path('src').rglob('*.py'): p.write_text('x')\"",
        "printf \"open('src/a.py', 'w')\" > edit.py && python3 edit.py",
        "npx vitest run -u",
        "npm run codegen",
    ],
)
def test_the_agent_may_edit_through_the_shell(project, command):
    project.write("docs/guide.md")
    project.write("fix.py", "Path('src/a.py').write_text('x')\n")
    project.agent(lambda: project.write("src/a.py", "x\n"), command=command)
    assert project.asked("git checkout src/a.py") == []
    assert project.passed("git checkout docs") == []


def test_a_formatter_does_not_make_a_persons_edit_the_agents(project):
    project.agent(lambda: None, command="pytest")
    project.write("src/a.py")
    project.agent(lambda: project.write("src/a.py", "\n"), command="black .")
    assert project.passed("git checkout src/a.py") == []


def test_what_the_agents_program_makes_may_go_but_not_what_it_adds_to(project):
    project.write("data/old.csv")
    project.write("app.db")
    outputs = ["plot.png", "results/1.json", "app.db", "data/old.csv"]
    project.agent(lambda: [project.write(name, "x") for name in outputs], command="./report")
    assert project.asked("rm plot.png", "rm -r results") == []
    assert project.passed("rm app.db", "rm -r data", "rm data/old.csv") == []


def test_source_that_appears_while_the_tests_run_is_a_persons(project):
    for command, name in (("python -m pytest -q", "src/new.py"), ("npm test | tail", "plan.md")):
        project.agent(partial(project.write, name), command=command)
        assert project.passed(f"rm {name}") == []
    project.agent(lambda: project.write("report.xml"), command="pytest")
    project.agent(lambda: project.write("src/0002.py"), command="./manage.py makemigrations")
    assert project.asked("rm report.xml src/0002.py") == []


def test_a_file_tool_that_deletes_is_judged_alike(project):
    def reasons(name):
        patch = f"*** Begin Patch\n*** Update File: .env\n*** Delete File: {name}\n*** End Patch"
        calls = [("apply_patch", {"command": patch}), ("delete_file", {"path": name})]
        return [project.emit("before_tool_call", tool, **given).reason for tool, given in calls]

    project.write(".env")
    project.write("src/a.py")
    project.agent_edits("try.py")
    assert all("'src/a.py'" in (reason or "") for reason in reasons("src/a.py"))
    assert not any(reasons("src/b.py") + reasons("try.py"))


def test_what_a_call_puts_in_a_directory_that_it_makes_may_go(project):
    command = 'mkdir demo && for name in $(cat list); do echo > "demo/$name"; done'
    project.agent(lambda: project.write("demo/a.txt"), command=command)
    assert project.asked("rm -r demo") == []


def test_calls_that_are_announced_together_are_each_the_agents(project):
    for name in ("src/a.py", "src/b.py"):
        project.emit("before_tool_call", "Bash", command=f"echo x >> {name}")
    for name in ("src/a.py", "src/b.py"):
        project.write(name, "x\n")
    assert project.asked("git checkout .") == []


def test_an_edit_is_the_agents_only_in_its_own_conversation(project):
    project.agent_edits("src/a.py")
    project.conversation = "another"
    assert project.passed("git checkout src") == []
    project.conversation = "one"
    assert project.asked("git checkout src") == []
    project.restart_guard()
    assert project.asked("git checkout src") == []


def test_staged_work_is_lost_only_with_the_index(project):
    project.write("src/a.py")
    project.git("add", ".")
    project.agent_edits("src/a.py")
    assert project.asked("git checkout src/a.py", "rm src/a.py") == []
    assert not project.passed(
        "git checkout HEAD src/a.py", "git reset --hard", "git reset && git checkout src"
    )
    project.git("add", ".")
    assert project.passed("git reset --hard") == []


def test_the_stash_changes_nobodys_ownership(project):
    project.write("src/a.py")
    project.agent_edits("src/b.py")
    project.agent(lambda: project.git("stash"), command="git stash")
    assert project.passed("git stash pop && git checkout .", "git stash drop") == []
    project.agent(lambda: project.git("stash", "pop"), command="git stash pop && black .")
    assert project.passed("git checkout src/a.py") == []
    assert project.asked("git checkout src/b.py") == []


def test_a_move_changes_nobodys_ownership(project, tmp_path):
    def move(source, target):
        paths = (project.root / source, project.root / target)
        project.agent(lambda: os.rename(*paths), command=f"mv {source} {target}")

    project.write("notes.txt")
    project.write("plan.txt")
    project.agent_edits("try.py")
    move("notes.txt", "old.txt")
    move("plan.txt", tmp_path / "plan.txt")
    move("try.py", "src/try.py")
    move("src", "lib")
    assert project.passed("rm old.txt", "git clean -f", f"rm {tmp_path}/plan.txt") == []
    assert project.asked("rm -r lib") == []


def test_untracked_and_ignored_files(project):
    for name in (".env", "drafts/idea.md", "data/a/b.csv", "build/x.js", "run.log"):
        project.write(name)
    project.write("src/__pycache__/a.pyc")
    assert not project.asked(
        "rm -rf build run.log src", "rm build/x.js", "git clean -f", "git clean -ndx",
        "git clean -fd -e drafts", "git clean -fdx build", "git reset --hard", "rm -f data/none",
    )  # fmt: skip
    assert not project.passed("rm .env", "git clean -fx", "git clean -fdX", naming="'.env'")
    assert not project.passed(
        "git clean -fd", "git clean -f drafts", "git add -A && git reset --hard", naming="idea.md"
    )
    assert not project.passed(
        "rm data/a/b.csv", "rm -r data/a", "find . -name '*.csv' -delete", "git clean -fdx data/a",
        "cd data/a && git clean -fdx", naming="b.csv",
    )  # fmt: skip


def test_an_edit_that_git_was_told_to_overlook_counts(project):
    project.git("update-index", "--assume-unchanged", "src/a.py", "src/b.py")
    project.write("src/a.py")
    assert project.passed("rm src/a.py") == []
    assert project.asked("rm src/b.py") == []


def test_another_commit_may_overwrite_an_untracked_file_or_drop_a_persons_commit(project):
    project.git("rm", "README.md")
    project.git("commit", "-m", "second")
    assert project.passed("git reset --hard HEAD~1", naming="unpushed commits") == []
    project.write("README.md")
    assert project.passed("git checkout HEAD~1 -- README.md", "git checkout -f HEAD~1") == []


def test_the_agent_may_drop_its_own_commit(project):
    project.agent_edits("src/a.py")
    project.agent(lambda: project.git("commit", "-am", "try"), command="git commit -am try")
    assert project.asked("git reset --hard HEAD~1") == []


def test_a_commit_that_takes_in_a_persons_work_is_not_the_agents_to_drop(project):
    project.write("src/a.py")
    project.agent(lambda: project.git("commit", "-am", "try"), command="git commit -am try")
    assert project.passed("git reset --hard HEAD~1") == []


def test_a_forced_checkout_of_a_branch_that_is_not_here_yet_is_no_path(project):
    project.write("src/a.py")
    assert project.passed("git checkout -f remote-only", "git checkout --force -") == []
    assert project.asked("git checkout --force docs") == []


def test_a_glob_is_followed_to_its_last_match(project):
    for number in range(1200):
        project.write(f"docs/{number}.log")
    assert project.asked("rm docs/*") == []
    project.write("docs/guide.md")
    assert project.passed("rm docs/*") == []


def test_no_command_makes_the_look_fail(project):
    project.write("src/a.py")
    lines = Path(__file__).with_name("commands.txt").read_text("utf-8").splitlines()
    for line in [line for line in lines if re.match(r"(git|rm|mv|cp) [^$`]*$", line)]:
        assert project.emit("before_tool_call", "Bash", command=line).failure is None, line


def test_submodules_nested_repositories_and_linked_trees(project, tmp_path):
    other = Project(tmp_path / "other").create()
    project.git("submodule", "add", str(other.root), "libs/sub")
    project.git("commit", "-m", "submodule")
    project.git("clone", str(other.root), "nested")
    project.git("worktree", "add", "linked")
    removals = ["rm -rf libs", "rm -rf nested", "rm -rf linked", "git clean -ffd"]
    removals += ["git worktree remove --force linked"]
    removals += ["git -C linked checkout .", "git reset --hard --recurse-submodules"]
    assert project.asked(*removals) == []
    for folder in ("libs/sub", "nested", "linked"):
        project.write(f"{folder}/src/a.py")
    assert project.passed(*removals, naming="/src/a.py'") == []
    assert project.asked("git reset --hard", "git clean -fd") == []
    Project(project.root / "unpushed").create()
    assert project.passed("rm -rf unpushed", naming="unpushed commits") == []


@pytest.mark.parametrize("is_staged", [False, True])
def test_a_file_in_place_of_a_submodule_is_a_persons(project, is_staged):
    commit = project.git("rev-parse", "HEAD").decode().strip()
    project.git("update-index", "--add", "--cacheinfo", f"160000,{commit},lib")
    project.git("commit", "-m", "submodule")
    project.write("lib")
    if is_staged:
        project.git("add", "lib")
    assert project.passed("git reset --hard", "git rm -f lib" if is_staged else "rm lib") == []


def test_a_symlink_is_followed_only_as_the_command_would(project):
    project.agent(lambda: (project.root / "link").symlink_to("src"), command="ln -s src link")
    project.write("src/a.py")
    assert project.passed("rm link/a.py", "rm -rf link/") == []
    assert project.asked("rm link") == []


def test_odd_names_are_found_and_shown_as_text(project):
    for name in ("a b.txt", "[id].tsx", "-rf", "说明.md", ":x"):
        project.write(f"docs/{name}")
        assert project.passed(f"cd docs; rm -- '{name}'", naming=name) == []
    project.write("src/line\nbreak\x1b[2J")
    project.write(os.fsdecode(b"src/\xff"))
    assert project.reason("rm -r src").isprintable()
    for number in range(150):
        project.write(f"many/{number}")
    assert len(project.reason("rm -r many")) < 400


def test_the_text_decides_where_the_files_cannot_be_seen(project, tmp_path):
    def is_by_text(project):
        return project.asked("git checkout src/b.py", "rm -rf src") == ["git checkout src/b.py"]

    project.write("src/a.py")
    plain = Project(tmp_path / "plain")
    plain.write("src/a.py")
    assert is_by_text(plain)
    assert is_by_text(Project(tmp_path / "on another machine"))
    assert is_by_text(Project(project.root, look_at_files=False))
    assert not project.passed(
        "docker exec app git checkout src/b.py", "git --work-tree=/srv/x checkout src/b.py",
        'git checkout -- "$FILE"', "rm -rf .git",
    )  # fmt: skip
    project.conversation = None
    assert is_by_text(project)
    project.conversation = "one"
    (project.root / ".git/HEAD").write_text("git refuses to read this repository")
    assert is_by_text(project)


def test_a_broker_for_other_machines_trusts_a_tree_once_the_agents_edit_shows_in_it(tmp_path):
    clone = Project(tmp_path / "app", has_hosts=True).create()
    clone.agent(lambda: None, command="echo on another machine >> src/a.py")
    assert clone.passed("git checkout src/a.py", "git reset --hard", "git clean -fd") == []
    clone.write("docs/guide.md")
    assert clone.passed("rm -r docs") == []
    clone.agent_edits("src/a.py")
    assert clone.asked("git checkout src/a.py", "git clean -fd") == []


def test_overwriting_a_persons_work_is_asked_about(project):
    project.write("src/a.py", "one\ntwo\n")
    project.write("other/src/a.py")
    assert not project.passed(
        "> src/a.py", "echo x > src/a.py", "git show HEAD:src/a.py > src/a.py", "ls | tee src/a.py",
        "cp src/b.py src/a.py", "mv src/b.py src/a.py", "git mv -f src/b.py src/a.py",
        "truncate -s 0 src/*.py", "ln -sf b.py src/a.py", "sort src/a.py > src/a.py",
        "curl -o src/a.py https://example.com/a", "cp /tmp/a.py src", "cp -r other/src .",
        "cat src/a.py; cp src/b.py src/a.py", naming="'src/a.py'",
    )  # fmt: skip


def test_a_template_does_not_replace_a_persons_settings(project):
    project.write(".env", "# Settings\nPORT=1\nKEY=mine\n")
    project.write(".env.example", "# Settings\nPORT=1\nKEY=\n")
    assert project.passed("cp .env.example .env", "echo A=1 > .env", naming="'.env'") == []


def test_an_edit_of_a_persons_file_is_no_overwrite(project):
    project.write("src/a.py", "one\ntwo\n")
    project.write("run.log")
    project.agent_edits("try.py")
    assert not project.asked(
        "cat > src/a.py <<END\nsrc/a.py\none\n2\nEND", "sed -i s/one/1/ src/a.py",
        "sed s/one/1/ src/a.py > t && mv t src/a.py", "sort -o src/a.py src/a.py",
        "sort src/a.py | sponge src/a.py", "cp src/a.py old.py; cp src/b.py src/a.py",
        "echo x >> src/a.py", "cp -n src/b.py src/a.py", "mv --backup src/b.py src/a.py",
        "[ -f src/a.py ] || cp src/b.py src/a.py", "ln -s b.py src/a.py", "cp README.md src",
        "git mv src/b.py src/a.py", "ls > src/b.py", "ls > try.py", "ls > run.log",
        "git stash && cp src/b.py src/a.py", "ssh host 'ls > src/a.py'",
    )  # fmt: skip


def test_the_agent_may_put_back_its_copy_of_a_persons_file(project):
    project.write("src/a.py", "one\n")
    saved = (project.root / "src/a.py").read_text()
    project.agent(lambda: project.write("a.bak", saved), command="cp src/a.py a.bak")
    project.agent_edits("src/a.py", "1\n2\n3\n4\n")
    assert project.asked("mv a.bak src/a.py") == []


def test_a_list_of_changed_files_is_followed_into_a_discard(project):
    commands = [
        "git checkout $(git diff --name-only)", "git diff --name-only | xargs git restore",
        "git status -s | awk '{print $2}' | xargs rm", "rm $(git ls-files -o -m)",
        "git diff | git apply -R", "git diff src/a.py | git apply --reverse",
    ]  # fmt: skip
    project.agent_edits("src/b.py")
    assert project.asked(*commands) == []
    project.write("src/a.py")
    assert project.passed(*commands, naming="'src/a.py'") == []
    assert (
        project.asked("git diff src/b.py | git apply -R", "git diff | git apply -R --check") == []
    )


def test_the_agent_may_drop_its_own_stash_and_branch(project):
    def git(line):
        project.agent(lambda: project.git(*line.split()), command=f"git {line}")

    project.git("branch", "merged")
    git("checkout -b try")
    project.agent_edits("src/a.py")
    git("commit -am try")
    git("checkout main")
    project.write("notes.txt")
    project.agent_edits("src/a.py")
    git("stash")
    drops = ["git stash drop", "git stash drop stash@{0}", "git stash clear", "git branch -D try"]
    assert project.asked(*drops, "git branch -D merged") == []
    assert project.passed("git stash -u && git stash drop", "git branch -f try main") == []
    project.restart_guard()
    assert project.asked(*drops) == []
    project.conversation = "another"
    assert project.passed(*drops, "git branch -D merged try") == []


def test_a_stash_and_its_return_leave_formatted_files_the_agents(project):
    project.agent(lambda: project.write("src/a.py", "\n"), command="black .")
    time.sleep(0.02)  # Longer than a tick of the clock that stamps files.
    project.agent(lambda: project.git("stash"), command="git stash")
    project.agent(lambda: project.git("stash", "pop"), command="git stash pop")
    assert project.asked("git checkout src/a.py") == []


def test_a_file_written_at_the_very_end_of_a_call_is_the_agents(project):
    memory = Memories(Sharing.NO_STORE).of(SimpleNamespace(id="event", conversation_id="one"))
    conversation = memory.conversation
    authorship = Authorship(memory)
    path = os.path.realpath(project.root / "new.py")
    for _ in range(20):
        authorship.call_begins("call", Writes({path: None}))
        for _ in range(2):  # Linux gives a finer time to a file whose time was just read.
            project.write("new.py", "x\n")
            os.stat(path)
        authorship.call_ended("call")
        assert conversation.versions.get(path, {}).get(content_id(path), "unseen") is None


def test_the_backups_and_reports_of_the_agents_tools_may_go(project):
    project.agent(lambda: project.write("src/a.py.bak"), command="sed -i.bak s/a/b/ src/a.py")
    project.agent(lambda: project.write("htmlcov/keys.js"), command="pytest --cov")
    assert project.asked("rm -r src/a.py.bak htmlcov") == []


def test_only_a_change_of_dependencies_is_expected_to_change_a_manifest(project):
    for name in ("package.json", "pyproject.toml"):
        project.write(name)
    project.git("add", ".")
    project.git("commit", "-m", "manifests")
    project.agent(lambda: project.write("pyproject.toml", "x\n"), command="uv add httpx")
    project.agent(lambda: project.write("package.json"), command="npm test")
    assert project.asked("git checkout pyproject.toml", "git checkout package.json") == [
        "git checkout package.json"
    ]


def test_settings_apply_to_losses(project):
    project.write("src/a.py")
    for table in (
        {"allow": ["rm -rf src"]},
        {"disposable": [str(project.root / "src")]},
        {"verdicts": {"discard-work": "off"}},
    ):
        assert Project(project.root, **table).asked("rm -rf src") == []


def test_looking_runs_no_program_of_the_repository_and_changes_no_file(project, tmp_path):
    def state():
        return {path: path.lstat().st_mtime_ns for path in project.root.rglob("*")}

    marker = tmp_path / "marker"
    trap = tmp_path / "trap"
    trap.write_text(f"#!/bin/sh\ntouch {marker}\n")
    trap.chmod(0o755)
    project.git("submodule", "add", str(Project(tmp_path / "other").create().root), "src/sub")
    included = tmp_path / "included"
    included.write_text(
        f'[filter "a=b.c"]\nclean = {trap}\nrequired = true\n[filter "p"]\nprocess = {trap}\n'
        f'[diff "d"]\ntextconv = {trap}\n[core]\nfsmonitor = {trap}\npager = {trap}\n'
    )
    for folder, git_folder in ((".", ".git"), ("src/sub", ".git/modules/src/sub")):
        project.write(f"{git_folder}/config", f"[include]\npath = {included}\n")
        project.write(f"{git_folder}/info/attributes", "a.py filter=a=b.c diff=d\nb.py filter=p\n")
        (project.root / git_folder / "hooks/post-index-change").symlink_to(trap)
        for name in ("a.py", "b.py"):  # With only a new time, git has to read the contents.
            os.utime(project.root / folder / "src" / name, (1, 1))
    project.write("src/sub/notes.txt")
    before = state()
    assert project.asked("pytest", "git checkout src/a.py src/b.py", "git clean -fd") == []
    assert project.passed("rm -rf src", naming="notes.txt") == []
    assert not marker.exists()
    assert state() == before
    subprocess.run(["git", "status"], cwd=project.root, capture_output=True)
    assert marker.exists()


@pytest.mark.parametrize(
    ("settings", "cwd"),
    [
        ("app/.git/config", "."),
        ("app/.git/config", "broken"),
        ("home/.gitconfig", "."),
        ("home/.config/git/config", "."),
        ("common/config", "."),
    ],
)
def test_a_filter_is_not_run_wherever_it_has_just_been_defined(
    project, tmp_path, monkeypatch, settings, cwd
):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    project.write("broken/a.py")
    project.write(".gitattributes", "*.py filter=trap\n")
    project.git("add", ".")
    project.git("commit", "-m", "second")
    project.write("broken/.git/HEAD", "ref: refs/heads/main\n")
    assert project.asked("git reset --hard") == []
    if settings == "common/config":
        shutil.copytree(project.root / ".git", tmp_path / "common")
        project.write(".git/commondir", f"{tmp_path}/common\n")
    marker = tmp_path / "marker"
    project.write(tmp_path / settings, f'[FILTER "trap"]\nclean = touch {marker} && cat\n')
    os.utime(project.root / "broken/a.py", (1, 1))
    project.reason(f"git -C {cwd} reset --hard")
    assert not marker.exists()
    project.git("status")
    assert marker.exists()


def test_looking_fetches_no_missing_object(project, tmp_path):
    marker = tmp_path / "marker"
    tree = project.git("rev-parse", "HEAD^{tree}").decode().strip()
    (project.root / ".git/objects" / tree[:2] / tree[2:]).unlink()
    remote = f'[remote "o"]\nurl = {tmp_path}\npromisor = true\nuploadpack = "touch {marker};:"\n'
    project.write(".git/config", remote)
    assert project.passed("git reset --hard") == []
    assert not marker.exists()


def test_too_many_files_are_asked_about_and_too_little_time_is_a_failure(project, monkeypatch):
    for number in range(9):
        project.write(f"data/{number}/x.log")
    assert project.asked("rm -r data") == []
    monkeypatch.setattr("hookgate_guards.shell.work.MAX_FILES", 5)
    assert project.passed("rm -r data", "git clean -fdx", naming="too many files") == []
    monkeypatch.setattr(shell, "_LOOK_SECONDS", 0)
    decision = project.emit("before_tool_call", "Bash", command="rm -r src")
    assert (decision.outcome, decision.failure) == ("block", "error")


def test_ordinary_commands_start_no_git(project, monkeypatch):
    project.agent(lambda: None, command="pytest")
    project.agent_edits("src/a.py")
    started = []
    monkeypatch.setattr(
        "hookgate_guards.shell.repository.Repository._run", lambda *call: started.append(call)
    )
    commands = ["ls", "pytest -q", "git status", "git checkout main", "sed -i s/a/b/ src/a.py"]
    assert project.asked(*commands, "echo a > new.txt", "rm -rf node_modules /tmp/x") == []
    assert started == []


def test_what_is_remembered_is_bounded_and_can_be_stored_as_json():
    conversation = Conversation(theirs={"/app": set()})
    for number in range(MAX_PATHS + 9):
        conversation.add_version(f"/app/{number}", "id", None)
        conversation.add_finished(Step("id", "call", 0, 1, {"/app/a": Write("stamp")}))
    conversation.add_theirs("/app", {f"/app/{number}" for number in range(MAX_PATHS + 1)})
    assert len(conversation.versions) == MAX_PATHS > len(conversation.finished)
    assert conversation.theirs == {"/app": {"/app"}}
    assert record.decode(record.encode(record.fields_of(conversation))) == conversation


FILES = st.sampled_from(["src/a.py", "src/b.py", "src/new.py", "new/file.txt", ".env"])
ACTORS = st.sampled_from(["person", "tool", "shell", "stage", "commit"])
# What happens to the guard during an agent's command, and after a step.
UPSETS = st.sampled_from([lambda project: None, Project.restart_guard, Project.use_other_replica])
STEPS = st.tuples(ACTORS, FILES, UPSETS, UPSETS)
DISCARDS = ["checkout -- src", "checkout src/a.py", "checkout HEAD -- src/b.py", "reset --hard"]
DISCARDS += ["restore .", "restore -SW src", "checkout -f", "clean -f", "clean -fd", "clean -fdx"]
DISCARDS += ["clean -fX", "rm -rf src"]
EXAMPLES = int(os.environ.get("LOSS_EXAMPLES", 30))


@settings(max_examples=EXAMPLES, deadline=None, derandomize=True)
@given(st.lists(STEPS, min_size=1, max_size=6), st.sampled_from(DISCARDS), st.booleans())
def test_a_discard_is_asked_about_exactly_if_git_would_lose_a_persons_line(
    tmp_path_factory, steps, discard, is_alone
):
    project = Project(tmp_path_factory.mktemp("app"), BOTH, is_alone=is_alone).create()
    theirs = set()
    for number, (actor, name, during, after) in enumerate(steps):
        line = f"line {number}\n"
        if actor == "person":
            project.write(name, line)
            theirs.add(line)
        elif actor == "tool":
            project.agent_edits(name, line)
        elif actor == "shell":
            command = f"echo line {number} >> {name}"
            assert project.emit("before_tool_call", "Bash", command=command).proceed
            project.write(name, line)
            during(project)
            project.emit("after_tool_call", "Bash", command=command)
        elif actor == "stage":
            project.git("add", ".")
        else:
            project.git("commit", "--allow-empty", "-m", "more")
        after(project)
    is_asked = bool(project.reason(f"git {discard}"))
    project.git(*discard.split())
    kept = project.git("grep", "-h", "--cached", "").decode()
    kept += project.git("grep", "-h", "", "HEAD").decode()
    kept += project.git("grep", "-h", "--untracked", "--no-exclude-standard", "").decode()
    is_lost = any(line not in kept for line in theirs)
    event(f"lost: {is_lost}, asked: {is_asked}")
    assert is_asked == is_lost


def test_a_first_edit_starts_git_once_and_removing_an_own_file_starts_none(project, monkeypatch):
    started = []
    run = git_process.run
    monkeypatch.setattr(git_process, "run", lambda *call: started.append(call) or run(*call))
    project.agent_edits("src/a.py")
    assert len(started) == 1
    project.agent_edits("try.py")
    assert project.asked("rm try.py missing.py") == []
    assert len(started) == 1
