"""Runs brokers and plugins as real processes, in a scratch directory with a throwaway HOME."""

import contextlib
import importlib.util
import json
import os
import re
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import textwrap
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from hookgate import Client
from hookgate.v1 import admin_pb2
from hookgate_broker.cli.admin_client import call_admin, fetch_status
from hookgate_broker.message_json import to_json

# As in hookgate's own processes. gRPC's fork handlers can abort a child that starts a program.
os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"

ROOT = Path(__file__).resolve().parents[2]
RULES_CACHE = ".cache/kingfisher"
HOOKGATE = [sys.executable, "-m", "hookgate_broker"]

PLUGIN = """\
import asyncio, json, os, pathlib, sys, time
from hookgate import Plugin, answer, ask, block, cancel

plugin = Plugin({id!r}, version={version!r})

def note(text):
    with open("notes", "a") as file:
        file.write(f"{{text}}\\n")

{body}

plugin.run()
"""


def wait_until(condition, timeout=30):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {timeout} s"
        time.sleep(0.02)
    return value


def missing(reason):
    """For a test that needs another toolchain. CI has them all."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason, allow_module_level=True)


def require_guard(name):
    """A ready-made guard's module."""
    if name == "rules" and not importlib.util.find_spec("cel_expr_python"):
        missing("the library of the rules guard has no build for this Python")
    return importlib.import_module(f"hookgate_guards.{name}")


def require(program):
    path = os.pathsep.join([str(ROOT / ".tools/bin"), os.environ["PATH"], "/usr/sbin"])
    return shutil.which(program, path=path) or missing(f"{program} is not installed")


def free_port():
    """Below the ports that the kernel hands out, so that no connection takes it meanwhile."""
    while True:
        address = "127.0.0.1", 10_000 + secrets.randbelow(22_000)
        with contextlib.suppress(OSError), socket.create_server(address):
            return address[1]


def tool_call(name="exec", conversation=None, **parameters):
    payload = {"toolName": name, "parameters": parameters}
    return payload | ({"conversationId": conversation} if conversation else {})


def is_gone(pid):
    """A process shows as a zombie while its other threads are ending, with its sockets open."""
    try:
        process = psutil.Process(pid)
        return process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1
    except psutil.NoSuchProcess:
        return True


class Process(subprocess.Popen):
    @property
    def log(self):
        """Its stdout and stderr so far."""
        return self.log_path.read_text(errors="replace")

    def wait_for(self, text, timeout=60):
        wait_until(lambda: text in self.log or self.poll() is not None, timeout)
        assert text in self.log, self.log


class Rig:
    def __init__(self):
        # Short, because a socket's path has little room.
        self.dir = Path(tempfile.mkdtemp(prefix="hg-", dir="/tmp")).resolve()
        self.address = f"unix:{self.dir}/gate.sock"
        self.env = {
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
            "HOME": str(self.dir),
            "LANG": "C.UTF-8",
            "HOOKGATE_ADDRESS": self.address,
        }
        self.processes = []
        self.brokers = []
        self._stack = contextlib.ExitStack()

    def write(self, name, text):
        path = self.dir / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text), encoding="utf-8")
        return path

    def plugin(self, id, body, version="", name=None):
        """Writes ID.py around some handlers. They may call `note(text)`; see `notes`."""
        text = PLUGIN.format(id=id, version=version, body=textwrap.dedent(body))
        return self.write(name or f"{id}.py", text)

    def notes(self):
        path = self.dir / "notes"
        return path.read_text().splitlines() if path.exists() else []

    def start(self, *argv, env=None):
        log_path = self.dir / f"process-{len(self.processes)}.log"
        with log_path.open("w") as log:
            process = Process(
                list(map(str, argv)),
                cwd=self.dir,
                env=self.env | (env or {}),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
            )
        process.log_path = log_path
        self.processes.append(process)
        return process

    def service(self, script, env=None, wait=True):
        """Starts a Python plugin as a separate service."""
        process = self.start(sys.executable, script, env=env)
        if wait:
            process.wait_for("is attached")
        return process

    def serve(self, config=None, *arguments, env=None, wait=" ready\n"):
        """Starts a broker, with `config` as the text of its hookgate.toml, if there is one."""
        if config is not None:
            self.write("hookgate.toml", config)
            if '"secrets"' in config:
                self._reuse_compiled_rules()
        broker = self.start(*self.serve_command(*arguments), env=env)
        self.brokers.append(broker)
        if wait:
            broker.wait_for(wait)
        return broker

    def serve_command(self, *arguments):
        """In open mode, unless the test has written a hookgate.toml or names a config."""
        has_config = "--config" in arguments or (self.dir / "hookgate.toml").exists()
        return [*HOOKGATE, "serve", *([] if has_config else ["--open"]), *arguments]

    def _reuse_compiled_rules(self):
        """In each new HOME, the `secrets` guard would take seconds to compile its rules."""
        importlib.import_module("hookgate_guards.secrets").prepare()
        if (Path.home() / RULES_CACHE).exists():
            home = Path(self.env["HOME"])
            shutil.copytree(Path.home() / RULES_CACHE, home / RULES_CACHE, dirs_exist_ok=True)

    def run(self, *argv, input=None, env=None, timeout=100):
        if ("init" in argv or "setup" in argv) and argv[0] != "git":
            self._reuse_compiled_rules()
        return subprocess.run(
            list(map(str, argv)),
            cwd=self.dir,
            env=self.env | (env or {}),
            input=input or "",
            capture_output=True,
            encoding="utf-8",
            timeout=timeout,
        )

    def cli(self, *arguments, **options):
        result = self.run(*HOOKGATE, *arguments, **options)
        assert "Traceback" not in result.stderr, result.stderr
        return result

    def status(self, plugin=None, **options):
        """What `hookgate status --json` prints, from this process where that gives the same."""
        if options or self.env.get("HOOKGATE_ADDRESS") != self.address:
            result = self.cli("status", "--json", **options)
            assert result.returncode == 0, result.stderr
            status = json.loads(result.stdout)
        else:
            with ThreadPoolExecutor(1) as thread:  # The caller may have an event loop running.
                status = to_json(thread.submit(fetch_status, self.address).result())
        return next(p for p in status["plugins"] if p["id"] == plugin) if plugin else status

    def remove_plugins(self):
        """Without this, even a broker in open mode would wait for a plugin that has died."""
        for plugin in self.status()["plugins"]:
            request = admin_pb2.ChangePluginRequest(id=plugin["id"], action=admin_pb2.ACTION_REMOVE)
            call_admin(self.address, "ChangePlugin", request)

    def client(self, address=None, **options):
        return self._stack.enter_context(Client(address or self.address, **options))

    def close(self):
        self._stack.close()
        for process in self.processes:
            process.send_signal(signal.SIGKILL)
            process.wait()
            print(f"--- {' '.join(process.args[-3:])}\n{process.log[-4000:]}")
        logs = [broker.log for broker in self.brokers]
        shutil.rmtree(self.dir, ignore_errors=True)
        for log in logs:
            for package in "hookgate_broker", "hookgate_hosts":
                assert f"{package}/" not in log, "the broker printed a traceback of its own"
            assert not re.search(r'File ".*hookgate_guards/', log), "a guard printed a traceback"


class Load:
    """Emits tool calls from several threads during its `with`. `seen` has each distinct result."""

    def __init__(self, rig, threads=8):
        self.seen = set()
        self._count, self._stop, self._gate = 0, False, rig.client()
        self._threads = [threading.Thread(target=self._emit) for _ in range(threads)]

    def _emit(self):
        while not self._stop:
            decision = self._gate.emit("before_tool_call", tool_call())
            self.seen.add((decision.outcome, decision.failure, decision.reason))
            self._count += 1

    def _flow(self):
        goal = self._count + 3 * len(self._threads)
        wait_until(lambda: self._count > goal)

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        self._flow()
        return self

    def __exit__(self, *_):
        try:
            self._flow()
        finally:
            self._stop = True
            for thread in self._threads:
                thread.join()
