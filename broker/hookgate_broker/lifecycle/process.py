"""One supervised process: its environment, its output, and the end of all that it started."""

import asyncio
import contextlib
import logging
import os
import signal
import subprocess
import threading
import time
from collections import deque

import psutil

from hookgate._protocol import fast_json
from hookgate_broker.config.model import Config, PluginTable
from hookgate_broker.errors import ConfigError
from hookgate_broker.lifecycle import builtin_guards
from hookgate_broker.log_throttle import plugin_log

_MAX_VARIABLE_BYTES = 120_000  # Linux starts no program with a variable of over 128 KiB.
_INHERITED = ("PATH", "HOME", "USER", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "TMPDIR")
_MAX_LINE = 4096
_READ_BYTES_PER_SECOND = 2 << 20
_LINE_COST_BYTES = 100  # So that a flood of empty lines is slowed down too.
_SHORTEST_SLEEP_SECONDS = 0.005

# Leads the plugin's process group. Its input ends when the broker does, however that happens,
# and then it kills the group. So plugins in any language go away, even after a SIGKILL.
_WATCHDOG = ["/bin/sh", "-c", "trap '' HUP INT TERM; read _; kill -s KILL 0"]


def environment(plugin_id: str, entry: PluginTable, config: Config) -> dict[str, str]:
    return {
        **{name: os.environ[name] for name in _INHERITED if name in os.environ},
        "PYTHONUNBUFFERED": "1",
        **entry.env,
        **builtin_guards.variables(plugin_id, config),
        **_openclaw_variables(entry),
        "HOOKGATE_PLUGIN_ID": plugin_id,
        "HOOKGATE_CONFIG": str(config.path or ""),
    }


def _openclaw_variables(entry: PluginTable) -> dict[str, str]:
    """An OpenClaw plugin reads its settings while it subscribes, which is before it connects."""
    if not entry.openclaw_path:
        return {}
    settings = fast_json.encode(entry.settings)
    if len(settings) > _MAX_VARIABLE_BYTES:
        raise ConfigError(f"the settings of {entry.openclaw_path} are over 120,000 bytes")
    variables = {"HOOKGATE_SETTINGS": settings.decode()}
    if entry.hooks:
        variables["HOOKGATE_HOOKS"] = ",".join(entry.hooks)
    return variables


class Child:
    """A plugin's process, in a process group of its own.

    `exited` resolves to the exit code, once the process's last lines are in `output`.
    """

    def __init__(
        self, plugin_id: str, argv: tuple[str, ...], cwd: str, env: dict[str, str]
    ) -> None:
        self.output: deque[str] = deque(maxlen=10)
        self._loop = asyncio.get_running_loop()
        self.exited: asyncio.Future[int] = self._loop.create_future()
        self._log = plugin_log(plugin_id)
        self._descendants: set[psutil.Process] = set()
        # Popen uses vfork. The event loop's own way forks, which runs gRPC's fork handlers.
        self._watchdog = subprocess.Popen(_WATCHDOG, stdin=subprocess.PIPE, env={}, process_group=0)
        try:
            self._process = subprocess.Popen(
                argv,
                cwd=cwd,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                process_group=self._watchdog.pid,
            )
        except OSError:
            self._watchdog.communicate()
            raise
        self.pid = self._process.pid
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        threading.Thread(target=self._wait, daemon=True).start()

    def memory(self) -> int:
        """The resident bytes of the process and its descendants."""
        total = 0
        for process in self._family():
            with contextlib.suppress(psutil.Error):
                total += process.memory_info().rss
        return total

    def send(self, number: signal.Signals) -> None:
        if self._process.returncode is None:
            self._descendants.update(self._family()[1:])  # Some may have left the group.
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._watchdog.pid, number)
            if number == signal.SIGKILL:
                self._process.kill()

    def _family(self) -> list[psutil.Process]:
        try:
            process = psutil.Process(self.pid)
            return [process, *process.children(recursive=True)]
        except psutil.Error:
            return []

    def _read(self) -> None:
        assert self._process.stdout
        with self._process.stdout as pipe:
            owed_sleep = 0.0
            while data := pipe.readline(_MAX_LINE):
                line = data.decode(errors="replace").rstrip()
                if line:
                    self.output.append(line)
                    self._log.log(None, logging.INFO, line)
                # A plugin that floods its output slows itself down, not the broker.
                owed_sleep += (len(data) + _LINE_COST_BYTES) / _READ_BYTES_PER_SECOND
                if owed_sleep > _SHORTEST_SLEEP_SECONDS:
                    time.sleep(owed_sleep)
                    owed_sleep = 0.0

    def _wait(self) -> None:
        code = self._process.wait()
        self._watchdog.communicate()
        for process in list(self._descendants):
            with contextlib.suppress(psutil.Error):
                process.kill()
        self._reader.join(timeout=1)
        with contextlib.suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(self.exited.set_result, code)
