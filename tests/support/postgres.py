"""A real PostgreSQL server in a scratch directory, reached only through a Unix socket there."""

import contextlib
import glob
import itertools
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import psutil
import psycopg

from rig import missing, wait_until

PASSWORD = "plum-tree"  # Plain words, so that masking by shape cannot hide a leak from a test.


def _programs():
    """Debian keeps the server's programs off the PATH."""
    found = shutil.which("initdb") or max(glob.glob("/usr/lib/postgresql/*/bin/initdb"), default="")
    return Path(found).resolve().parent if found else missing("PostgreSQL is not installed")


class Postgres:
    def __init__(self):
        self._programs = _programs()
        self.dir = Path(tempfile.mkdtemp(prefix="hg-pg-", dir="/tmp"))
        self._names = (f"test{number}" for number in itertools.count())
        # The server refuses to run as root.
        self._options = {"user": "nobody"} if os.geteuid() == 0 else {}
        if self._options:
            shutil.chown(self.dir, "nobody")
        self._options |= {"cwd": self.dir, "env": {"LC_ALL": "C"}}
        (self.dir / "password").write_text(PASSWORD)
        options = "--no-sync --username=hookgate --pwfile=password --auth=password --encoding=UTF8"
        command = [self._programs / "initdb", *options.split(), "data"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, **self._options)
        self.start()

    def url(self, database):
        return f"postgresql://hookgate:{PASSWORD}@/{database}?host={self.dir}"

    def new_database(self):
        """Returns the URL of an empty database."""
        name = next(self._names)
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def start(self):
        options = f"-D data -k {self.dir} --listen_addresses= --fsync=off --shared_buffers=16MB"
        command = [self._programs / "postgres", *options.split()]
        with (self.dir / "log").open("a") as log:
            self._server = subprocess.Popen(command, stderr=log, **self._options)
        wait_until(self._accepts)

    def stop(self):
        self._server.send_signal(signal.SIGINT)
        self._server.wait()

    @contextlib.contextmanager
    def down(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    @contextlib.contextmanager
    def frozen(self):
        """Connections stay open, and nothing answers."""
        server = psutil.Process(self._server.pid)
        server.suspend()
        children = server.children()
        try:
            for child in children:
                with contextlib.suppress(psutil.NoSuchProcess):
                    child.suspend()
            yield
        finally:
            for process in [server, *children]:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.resume()

    def close(self):
        self.stop()
        shutil.rmtree(self.dir)

    def _accepts(self):
        assert self._server.poll() is None, (self.dir / "log").read_text()
        try:
            psycopg.connect(self.url("postgres")).close()
        except psycopg.OperationalError:
            return False
        return True
