"""One call of a model, through before_model_call and after_model_call."""

from collections.abc import Awaitable, Callable
from typing import Protocol, TypeVar

from hookgate.adapters.base.messages import Json
from hookgate.adapters.base.ruling import cannot_rewrite, with_notes
from hookgate.adapters.base.tool_call import Blocked, Rule, refused_if_hidden

REQUEST = "before_model_call"
RESPONSE = "after_model_call"

T = TypeVar("T")
Wants = Callable[[str], Awaitable[bool]]


class Format(Protocol[T]):
    """How one host's request, or its response, becomes the field of a payload, and back."""

    def show(self, original: T) -> Json: ...

    def edit(self, original: T, shown: Json, edited: Json) -> T:
        """A copy that shows as `edited`. Raises ValueError if the host cannot take the edit."""


class ModelCall:
    """One call of a model. Each step may raise Blocked, and sends nothing that no plugin wants.

    `origin` gives the part of each payload that says where the call comes from. `notes` are those
    that the model has not read yet. The adapter keeps them for the conversation's next call.
    """

    def __init__(
        self, rule: Rule, wants: Wants, model: str, origin: Callable[[], Json], notes: list[str]
    ) -> None:
        self._rule = rule
        self._wants = wants
        self._model = model
        self._origin = origin
        self.notes = notes

    async def before(self, request: T, form: Format[T], *, takes_notes: bool = True) -> T:
        """The request to send: the same object, unless plugins rewrote it or left notes."""
        is_wanted = await self._wants(REQUEST)
        if not is_wanted and not self.notes:
            return request
        with refused_if_hidden():
            shown = form.show(request)
        edited = await self._check(REQUEST, "request", shown) if is_wanted else shown
        if self.notes and takes_notes:
            advice = {"role": "user", "text": with_notes("", self.notes)}
            edited = edited | {"messages": [*edited["messages"], advice]}
            self.notes.clear()
        return _edited(form, request, shown, edited)

    async def is_response_wanted(self) -> bool:
        """If so, a streamed response must be kept from its reader until `after` has seen it."""
        return await self._wants(RESPONSE)

    async def after(self, response: T, form: Format[T]) -> T:
        """The response to use: the same object, unless plugins rewrote it."""
        if not await self._wants(RESPONSE):
            return response
        with refused_if_hidden():
            shown = form.show(response)
        return _edited(form, response, shown, await self._check(RESPONSE, "response", shown))

    async def _check(self, hook: str, field: str, shown: Json) -> Json:
        ruling = await self._rule(hook, {"model": self._model, field: shown} | self._origin())
        self.notes += ruling.notes
        if ruling.refusal:
            raise Blocked(ruling.refusal)
        edited: Json = ruling.value if ruling.rewritten else shown
        return edited


def _edited(form: Format[T], original: T, shown: Json, edited: Json) -> T:
    if edited is shown:
        return original
    try:
        return form.edit(original, shown, edited)
    except ValueError as error:
        raise Blocked(cannot_rewrite(error)) from None
