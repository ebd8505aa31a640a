"""The computer tool. Each action is one call of the tool `computer`."""

import dataclasses
from typing import Any

from agents import AsyncComputer, ComputerProvider, ComputerTool, RunContextWrapper
from agents.run_internal.tool_actions import ComputerAction
from agents.tool import _get_computer_initializer

from hookgate.adapters.base.ruling import cannot_rewrite
from hookgate.adapters.base.tool_call import Blocked, Call, resolved
from hookgate.adapters.openai_agents._run import Guard, current_run

# A PNG of one pixel, in base64. The result of a computer's call must be an image.
_BLANK_SCREEN = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="
)


def guarded_computer(tool: ComputerTool[Any], guard: Guard) -> ComputerTool[Any]:
    source: Any = _get_computer_initializer(tool)
    if source is None:
        return dataclasses.replace(tool, computer=CheckedComputer(tool.computer, guard))

    async def create(*, run_context: RunContextWrapper[Any]) -> CheckedComputer:
        make = getattr(source, "create", source)
        return CheckedComputer(await resolved(make(run_context=run_context)), guard)

    async def dispose(*, run_context: RunContextWrapper[Any], computer: CheckedComputer) -> None:
        if getattr(source, "dispose", None):
            await resolved(source.dispose(run_context=run_context, computer=computer.inner))

    return dataclasses.replace(tool, computer=ComputerProvider(create, dispose))


class CheckedComputer(AsyncComputer):
    """Tells the model of a refusal with its next request, since a result cannot hold text.

    The model planned the rest of its actions on the refused one, so those are left out too.
    """

    def __init__(self, inner: Any, guard: Guard) -> None:
        self.inner = inner
        self._guard = guard

    @property
    def environment(self) -> Any:
        return self.inner.environment

    @property
    def dimensions(self) -> Any:
        return self.inner.dimensions

    async def screenshot(self) -> str:
        image: str | None = await self._act("screenshot", {})
        return _BLANK_SCREEN if image is None else image

    async def click(self, x: int, y: int, button: str, keys: Any = None) -> None:
        await self._act("click", {"x": x, "y": y, "button": button}, keys)

    async def double_click(self, x: int, y: int, keys: Any = None) -> None:
        await self._act("double_click", {"x": x, "y": y}, keys)

    async def scroll(self, x: int, y: int, scroll_x: int, scroll_y: int, keys: Any = None) -> None:
        distances = {"scroll_x": scroll_x, "scroll_y": scroll_y}
        await self._act("scroll", {"x": x, "y": y} | distances, keys)

    async def type(self, text: str) -> None:
        await self._act("type", {"text": text})

    async def wait(self) -> None:
        await self._act("wait", {})

    async def move(self, x: int, y: int, keys: Any = None) -> None:
        await self._act("move", {"x": x, "y": y}, keys)

    async def keypress(self, keys: list[str]) -> None:
        await self._act("keypress", {"keys": keys})

    async def drag(self, path: list[tuple[int, int]], keys: Any = None) -> None:
        await self._act("drag", {"path": path}, keys)

    async def _act(self, action: str, arguments: dict[str, Any], held_keys: Any = None) -> Any:
        run = current_run.get()
        if run.is_computer_halted and action != "screenshot":
            return None
        call = self._guard.new_call("computer", None)
        try:
            return await self._checked(call, action, arguments, held_keys)
        except Blocked as blocked:
            run.is_computer_halted = True
            run.notes.append(f"The computer stopped at the action `{action}`: {blocked}")
            return None
        finally:
            run.notes += call.take_notes()

    async def _checked(
        self, call: Call, action: str, arguments: dict[str, Any], held_keys: Any
    ) -> Any:
        shown = {"action": action} | arguments | ({"keys": held_keys} if held_keys else {})
        allowed = await call.admit(shown, self._guard.approve)
        if allowed.keys() != shown.keys() or allowed["action"] != action:
            raise Blocked(cannot_rewrite("only the values of an action can be changed"))
        method = getattr(self.inner, action)
        keywords = ComputerAction._filter_supported_kwargs(
            method_name=action, method=method, kwargs={"keys": held_keys and allowed["keys"]}
        )
        async with call.errors_checked():
            result = await resolved(method(*(allowed[name] for name in arguments), **keywords))
        return await call.after(result)
