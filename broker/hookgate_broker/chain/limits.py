"""The bounds on what the broker holds: the config's `[limits]` table."""

from typing import Annotated

from msgspec import Meta, Struct

_MIB = 1 << 20

Positive = Annotated[int, Meta(gt=0)]


class Limits(Struct, frozen=True):
    """The `[limits]` table. docs/config.md explains each key."""

    payload_bytes: Annotated[int, Meta(gt=0, le=512 * _MIB)] = 16 * _MIB
    depth: Annotated[int, Meta(gt=0, le=500)] = 200  # Python's own recursion limit is 1,000.
    events: Positive = 16_384
    event_bytes: Positive = 256 * _MIB
    plugin_calls: Positive = 65_536
    plugin_bytes: Positive = 256 * _MIB
    observer_calls: Positive = 16_384
    observer_bytes: Positive = 64 * _MIB
