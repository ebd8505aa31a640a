"""What the parts of the reader may ask of it. They call back into it, and must not import it."""

from contextlib import AbstractContextManager
from typing import Protocol

from hookgate_guards._bash.model import (
    Access,
    Budget,
    Call,
    Concern,
    Context,
    Node,
    Reading,
    Shell,
    Source,
    Word,
)


class StatementWalker(Protocol):
    """Walks the script that defines a function, and so can walk that function's body later."""

    def statement(self, node: Node, shell: Shell, stdin: str | None) -> str: ...


class Collector(Protocol):
    """Collects what a script would do. `reader.Reader` implements and explains each member."""

    budget: Budget
    context: Context
    reading: Reading
    files: dict[str, str]
    forks: int
    has_fetched: bool
    has_tested: bool
    may_fail_to_enter: bool

    @property
    def sees_disk(self) -> bool: ...

    def read(self, script: str, shell: Shell) -> None: ...
    def script(self, text: str, shell: Shell, stdin: str | None) -> str: ...
    def windows(self, text: str, shell: Shell, stdin: str | None) -> str: ...
    def call(self, call: Call, shell: Shell) -> str: ...
    def touch(self, access: Access, source: Source | None = None) -> None: ...
    def save(self, path: str, text: str, *, append: bool = False) -> None: ...
    def note(self, concern: Concern) -> None: ...
    def define(self, name: str, walker: StatementWalker, body: Node) -> None: ...
    def has_failed_to_enter(self, shell: Shell) -> bool: ...
    def source_of(self, words: list[Word]) -> Source: ...
    def quoting(self, words: list[Word]) -> AbstractContextManager[None]: ...
    def doubting(self, is_doubtful: bool) -> AbstractContextManager[None]: ...
    def within(self, context: Context) -> AbstractContextManager[None]: ...
    def sibling(self, context: Context) -> "Collector": ...
