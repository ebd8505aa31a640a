"""What the broker knows of a host: its tools, and the files that its protection rests on."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any, ClassVar, Literal

    Json = dict[str, Any]
    Kind = Literal["shell", "file_read", "file_write", "fetch", "mcp", "other"]


class HostTool:
    """One of a host's own tools. `parameters` hold its paths, if they are not the usual ones."""

    def __init__(self, kind: Kind, parameters: tuple[str, ...] = ()) -> None:
        self.kind = kind
        self.parameters = parameters

    def kind_of(self, parameters: Json) -> Kind:
        """The kind of one call, for a tool that does several things."""
        return self.kind

    def usual_parameters(self, parameters: Json) -> Json:
        """The command or the paths under their usual keys, if the tool nests or renames them."""
        return parameters


class Shell(HostTool):
    """A tool that runs a command line.

    `directory` names the parameters that say where. The host ignores any other, so a model could
    add one only to mislead a guard.
    """

    def __init__(self, directory: tuple[str, ...] = ()) -> None:
        super().__init__("shell")
        self.directory = directory


READ = HostTool("file_read")
WRITE = HostTool("file_write")
FETCH = HostTool("fetch")
MCP = HostTool("mcp")


class Protected:
    """A host's files that the `paths` guard protects by default.

    `credentials` are globs that may not be read, and `settings` are globs that may not be changed.
    `moved` maps each variable that moves the settings to the files in the folder that it names.
    `switches` maps a file that can turn hooks off to the file beside it that holds those hooks.
    """

    def __init__(
        self,
        credentials: tuple[str, ...] = (),
        settings: tuple[str, ...] = (),
        moved: Mapping[str, tuple[str, ...]] | None = None,
        switches: Mapping[str, str] | None = None,
    ) -> None:
        self.credentials = credentials
        self.settings = settings
        self.moved = moved or {}
        self.switches = switches or {}


class Host:
    """A program that emits events. One that runs the hook command is an `Agent`."""

    name: ClassVar[str]  # As in `context.host`, and on the command line.
    title: ClassVar[str]
    tools: ClassVar[Mapping[str, HostTool]]
    # Tools that type into a running command, and the parameters that hold the text.
    typing_tools: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    protected: ClassVar[Protected]
