"""Puts each local MCP server behind the proxy, for an agent that lists its servers in JSON."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from hookgate_hosts.install import hook_line, mcp_wrapper
from hookgate_hosts.install.json_settings import HandlerSettings, read_object
from hookgate_hosts.install.settings_file import TextFile, Timing

_KEY = "mcpServers"


class ProxiedSettings(HandlerSettings):
    """The hooks of an agent that lets none of them change an MCP error, and its servers."""

    def install(self, command: str, timing: Timing) -> None:
        super().install(command, timing)
        if config := self._config():
            config.wrap(hook_line.options_in(command))
            self.files.append(config.file)

    def uninstall(self) -> bool:
        had_hooks = super().uninstall()
        config = self._config(only_if_wrapped=True)
        if config is None:
            return had_hooks
        config.unwrap()
        self.files.append(config.file)
        return had_hooks or config.file.is_changed

    def problems(self) -> Iterator[str]:
        yield from super().problems()
        if config := self._config():
            for name in config.unwrapped():
                yield f"no hook can withhold the errors of the MCP server {name}"

    def _config(self, only_if_wrapped: bool = False) -> "_McpConfig | None":
        """None if the hooks are not in the user's own folder, or the servers cannot be changed."""
        if self.is_managed or not self.path.match(self.layout.file):
            return None
        folder = self.path.parents[self.layout.file.count("/")]
        path = folder / self.layout.mcp_file
        if not (path.exists() and path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
            return None
        file = TextFile(path)
        return None if only_if_wrapped and "--errors-only" not in file.text else _McpConfig(file)


class _McpConfig:
    """The file with the servers. It is changed only where a server's command is."""

    def __init__(self, file: TextFile) -> None:
        self.file = file
        self._document = read_object(self.file, comments=True)

    def unwrapped(self) -> list[str]:
        return [name for name, words in self._servers() if not mcp_wrapper.prefix_length(words)]

    def wrap(self, hook_options: Mapping[str, str]) -> None:
        self.unwrap()
        for name, words in self._servers():
            program, *arguments = mcp_wrapper.prefix(name, hook_options)
            if "args" not in self._document.value[_KEY][name]:
                self._document.add((_KEY, name), [], "args")
            self._document.replace((_KEY, name, "command"), program)
            self._document.prepend((_KEY, name, "args"), [*arguments, words[0]])
            self.file.text = self._document.text

    def unwrap(self) -> None:
        for name, words in self._servers():
            if length := mcp_wrapper.prefix_length(words):
                self._document.replace((_KEY, name, "command"), words[length])
                self._document.remove_first((_KEY, name, "args"), length)
                self.file.text = self._document.text

    def _servers(self) -> Iterator[tuple[str, list[str]]]:
        """Each server that has a command, unless the user has put it behind the full proxy."""
        servers = self._document.value.get(_KEY)
        for name, server in servers.items() if isinstance(servers, dict) else ():
            if not isinstance(server, dict) or not isinstance(server.get("args", []), list):
                continue
            words = [server.get("command"), *server.get("args", [])]
            texts = [word for word in words if isinstance(word, str)]
            # A command with spaces may be a whole command line, which only the agent can split.
            is_plain = texts == words and (" " not in texts[0] or Path(texts[0]).exists())
            if is_plain and not mcp_wrapper.has_own_proxy(texts):
                yield name, texts
