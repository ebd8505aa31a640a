"""Remembers what a person was shown when a Pydantic AI run paused for a call's approval.

Another process may resume the run, so the record goes into the history, in the metadata of the
model's response. This process keeps a copy, since a web client may send the history back without.
"""

import hashlib
from typing import Any, NamedTuple

from pydantic_ai import RunContext
from pydantic_ai.messages import ModelResponse

from hookgate._protocol import strict_json
from hookgate.adapters.base.recent import Recent

_METADATA_KEY = "hookgate_questions"

_copies = Recent(max_bytes=4 * 2**20)


class Shown(NamedTuple):
    """Digests of a question, of the arguments that plugins got, and of those that they left."""

    question: str
    given: str
    final: str

    @classmethod
    def of(cls, question: str, given: object, final: object) -> "Shown":
        texts = [strict_json.write(value, sort_keys=True) for value in (question, given, final)]
        return cls(*(hashlib.sha256(text).hexdigest()[:32] for text in texts))


def earlier(ctx: RunContext[Any], key: str) -> list[Shown]:
    """What was shown at each pause of the call that has this key."""
    saved = (_response(ctx).metadata or {}).get(_METADATA_KEY, {}).get(key)
    # Unless the call is resumed, a copy is of an earlier call to which the model gave the same id.
    if not saved and ctx.tool_call_approved:
        saved = _copies.get([ctx.conversation_id, key])
    return [Shown(*entry) for entry in saved or ()]


def remember(ctx: RunContext[Any], key: str, shown: Shown) -> None:
    entries = [list(entry) for entry in [*earlier(ctx, key), shown]]
    _copies.set([ctx.conversation_id, key], entries)
    response = _response(ctx)
    metadata = response.metadata or {}
    response.metadata = metadata | {_METADATA_KEY: metadata.get(_METADATA_KEY, {}) | {key: entries}}


def _response(ctx: RunContext[Any]) -> ModelResponse:
    """The response whose calls are running. A program may also call a tool without one."""
    responses = (item for item in reversed(ctx.messages) if isinstance(item, ModelResponse))
    return next(responses, ModelResponse([]))
