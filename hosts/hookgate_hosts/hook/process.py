"""The process that the agent has started, and what it leaves for the agent."""

import os
import sys

REFUSED = 2  # With a reason, this exit code is the one refusal that every agent takes.
# The agent's PYTHONPATH may name its project, whose files must not supply the hook's modules.
PYTHON = (sys.executable, "-E", "-P")
LAUNCHER = (*PYTHON, "-S", os.path.join(os.path.dirname(__file__), "hookgate-hook"))


class Outcome:
    """The exit code, and the text: a reply if the code is 0, and otherwise a reason.

    It `went_well` if nothing failed on the way, whatever the plugins decided.
    """

    def __init__(self, code: int, text: str, went_well: bool = False) -> None:
        self.code = code
        self.text = text
        self.went_well = went_well


class Process:
    """This process. A standby has a subclass, for the process that it works for."""

    def __init__(self, given_input: bytes | None = None) -> None:
        self._given_input = given_input
        self._parent = os.getppid()

    def read_input(self) -> bytes:
        return sys.stdin.buffer.read() if self._given_input is None else self._given_input

    def expect_outcome(self, seconds: float) -> None:
        """Hears that the outcome, or another such call, will come within this time."""

    def before_reading_files(self) -> None:
        """Hears that the event's check is about to read the agent's own files."""

    def is_wanted(self) -> bool:
        """Whether the agent still waits for the reply."""
        return os.getppid() == self._parent and has_reader(sys.stdout.fileno())


def has_reader(descriptor: int) -> bool:
    import select  # Most events never wait.

    output = select.poll()
    output.register(descriptor, select.POLLOUT)
    return not any(events & (select.POLLERR | select.POLLHUP) for _, events in output.poll(0))
