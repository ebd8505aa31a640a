"""A conversation as one value of `event.state`, so that it is stored whole or not at all.

The record is compressed JSON. It holds paths, times and digests, and no contents or commands.
"""

import base64
import json
import zlib
from typing import Any

import msgspec

from hookgate_guards.shell.conversation import Conversation

_MAX_CHARACTERS = 65_000  # A value may have 64 KiB.

Fields = dict[str, Any]


def fields_of(conversation: Conversation) -> Fields:
    """A copy of what is stored. Each process lists a tree for itself, so `listed` is left out."""
    fields: Fields = msgspec.to_builtins(conversation)
    del fields["listed"]
    return fields


def encode(fields: Fields) -> str:
    """Forgets as much as it must for the record to fit."""
    while True:
        # Unlike msgspec, this module can write a file name that is not UTF-8.
        data = json.dumps(fields, separators=(",", ":")).encode()
        record = base64.b64encode(zlib.compress(data, level=1)).decode()
        if len(record) <= _MAX_CHARACTERS:
            return record
        _shrink(fields)


def decode(record: object) -> Conversation:
    """A record that cannot be read is no evidence."""
    try:
        data = zlib.decompress(base64.b64decode(str(record)))
        return msgspec.convert(json.loads(data), Conversation)
    except (ValueError, zlib.error, msgspec.ValidationError):
        return Conversation()


def _shrink(fields: Fields) -> None:
    """Drops the older half of the largest field. `moved` protects files, so it is the last."""
    names = [name for name in ("versions", "running", "finished", "theirs") if fields[name]]
    name = max(names, key=lambda name: len(json.dumps(fields[name])), default="moved")
    entries = fields[name]
    dropped = (len(entries) + 1) // 2
    if isinstance(entries, dict):
        fields[name] = dict(list(entries.items())[dropped:])
    else:
        fields[name] = entries[dropped:]
