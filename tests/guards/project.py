"""A real repository, with the `shell` guard watching an agent in it."""

import subprocess
from pathlib import Path

from hookgate_broker.testing import Harness
from hookgate_guards import shell
from hookgate_guards._base.entry import Entry
from rig import tool_call

GIT = ["git", "-c", "user.name=a", "-c", "user.email=a@example.com", "-c", "commit.gpgsign=false"]
GIT += ["-c", "protocol.file.allow=always", "-c", "init.defaultBranch=main"]
COMMITTED = ["README.md", "src/a.py", "src/b.py", "docs/guide.md"]
BEFORE_ONLY = ["before_tool_call"]
BOTH = ["before_tool_call", "after_tool_call"]


class Project:
    """A repository, a person who works in it, and an agent whose calls the guard sees."""

    def __init__(self, root, hooks=BEFORE_ONLY, has_hosts=False, is_alone=False, **table):
        self.root = Path(root)
        self.hooks = hooks
        self.has_hosts = has_hosts
        self.is_alone = is_alone
        self.table = table
        self.conversation = "one"
        config = {"plugins": {"shell": {"settings": self.table}}}
        self.replicas = [self.new_guard(), self.new_guard()]
        self.harness = Harness(self.replicas[0], config=config)

    def create(self):
        for name in COMMITTED:
            self.write(name, f"{name}\n")
        self.write(".gitignore", ".env\nbuild/\ndata/\n*.log\n")
        self.git("init")
        self.git("add", ".")
        self.git("commit", "-m", "first")
        return self

    def new_guard(self):
        tables = {"plugins": {"shell": {"hooks": self.hooks}}, "has_hosts": self.has_hosts}
        return shell.build(Entry("shell", tables=tables | {"is_alone": self.is_alone}))

    def use_other_replica(self):
        """A guard that is alone has no replica, so it is restarted."""
        if self.is_alone:
            self.replicas[1] = self.new_guard()
        self.replicas.reverse()
        self.harness._plugins = (self.replicas[0],)  # The harness keeps its store.

    def restart_guard(self):
        self.replicas[1] = self.new_guard()
        self.use_other_replica()

    def git(self, *args):
        return subprocess.run([*GIT, *args], cwd=self.root, check=True, capture_output=True).stdout

    def write(self, name, line="a person's\n"):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a") as file:
            file.write(line)

    def emit(self, hook, tool, **parameters):
        payload = tool_call(tool, self.conversation, **parameters)
        return self.harness.emit(hook, payload | {"context": {"cwd": str(self.root)}})

    def agent(self, effect, tool="Bash", **parameters):
        assert self.emit("before_tool_call", tool, **parameters).proceed
        effect()
        self.emit("after_tool_call", tool, **parameters)

    def agent_edits(self, name, line="the agent's\n"):
        path = self.root / name
        content = (path.read_text() if path.exists() else "") + line
        self.agent(lambda: self.write(name, line), "Write", file_path=str(path), content=content)

    def reason(self, command):
        """Empty for a pass."""
        decision = self.emit("before_tool_call", "Bash", command=command)
        assert decision.failure is None, decision.reason
        assert decision.outcome in ("pass", "ask"), decision.reason
        return decision.reason or ""

    def asked(self, *commands):
        return [command for command in commands if self.reason(command)]

    def passed(self, *commands, naming=""):
        """The commands that are not asked about with this text in the reason."""
        return [c for c in commands if (naming or "[discard-work]") not in self.reason(c)]
