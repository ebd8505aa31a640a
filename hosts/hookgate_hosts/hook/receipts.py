"""Has an event decided once, although two installed hooks both get it.

A settings file cannot prove that its hook runs: it may be switched off, or not loaded yet. So each
hook leaves a receipt with the broker's ruling. Another hook that gets the same event, for the same
broker, repeats that ruling. With no receipt, or any trouble in reading one, it asks the broker.
"""

from __future__ import annotations

import fcntl
import os
import time

from hookgate._protocol import strict_json
from hookgate._protocol.hooks import HOOKS
from hookgate.adapters.base.ruling import UNCHECKED, Ruling
from hookgate_hosts.agents.private_folder import PrivateFolder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from hookgate_hosts.agents.base import Decide, Json

_KEPT_SECONDS = 30


class Receipts:
    """The receipts for one event, as one hook sees them.

    `event` tells the event and its broker from all others. `line` is this hook's command line: a
    hook never repeats its own ruling, since an agent runs each hook once for an event.
    """

    def __init__(self, event: object, line: str, ask_broker: Decide, may_repeat: bool) -> None:
        self._event = event
        self._line = line
        self._ask_broker = ask_broker
        self._may_repeat = may_repeat
        self._folder = PrivateFolder("receipts", _KEPT_SECONDS)

    def decide(self, hook: str, payload: Json) -> Ruling:
        try:
            descriptor = self._lock(hook, payload)
        except OSError:
            return self._ask_broker(hook, payload)
        try:
            return self._read(descriptor) or self._decide_and_record(descriptor, hook, payload)
        finally:
            os.close(descriptor)

    def _decide_and_record(self, descriptor: int, hook: str, payload: Json) -> Ruling:
        ruling = self._ask_broker(hook, payload)
        if ruling.refusal.startswith(UNCHECKED):
            return ruling
        try:
            self._write(descriptor, ruling)
            if ruling.rewritten:
                # An agent that runs its hooks in turn gives the next one our version.
                rewritten = payload | {str(HOOKS[hook].rewritable): ruling.value}
                self._record(hook, rewritten, Ruling(question=ruling.question))
            self._folder.remove_expired(time.time())
        except OSError:
            pass  # The ruling stands. Another hook will only ask again.
        return ruling

    def _record(self, hook: str, payload: Json, ruling: Ruling) -> None:
        descriptor = self._lock(hook, payload, fcntl.LOCK_NB)
        try:
            self._write(descriptor, ruling)
        finally:
            os.close(descriptor)

    def _lock(self, hook: str, payload: Json, flags: int = 0) -> int:
        """Opens a receipt. Of hooks that run side by side, the later waits here for the earlier."""
        identity = strict_json.write([self._event, hook, payload], ascii_only=True, sort_keys=True)
        self._folder.create()
        descriptor = os.open(self._folder.entry(identity), os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | flags)
        except BaseException:
            os.close(descriptor)
            raise
        return descriptor

    def _read(self, descriptor: int) -> Ruling | None:
        """Another hook's ruling, which this hook then counts as its own."""
        try:
            status = os.fstat(descriptor)
            if not self._may_repeat or self._folder.has_expired(status, time.time()):
                return None
            receipt = strict_json.read_spelled(os.pread(descriptor, status.st_size, 0))
            if self._line in receipt["lines"]:
                return None
            ruling = Ruling(*receipt["ruling"])  # With no notes: the other hook delivers them.
            self._write(descriptor, ruling, *receipt["lines"])
        except (OSError, ValueError, KeyError, TypeError):
            return None
        return ruling

    def _write(self, descriptor: int, ruling: Ruling, *other_lines: str) -> None:
        # The original may hold a secret, so only a plugin's version is kept.
        value = ruling.value if ruling.rewritten else None
        receipt = {
            "lines": [*other_lines, self._line],
            "ruling": [ruling.refusal, ruling.question, ruling.rewritten, value],
        }
        os.ftruncate(descriptor, 0)
        os.pwrite(descriptor, strict_json.write(receipt, ascii_only=True), 0)
