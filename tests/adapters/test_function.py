import asyncio
import dataclasses
import functools
import subprocess
from pathlib import Path

import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st

from adapters import policy
from hookgate.adapters.base import values
from hookgate.adapters.function import Blocked, guarded


@pytest.fixture(params=["sync", "async"])
def shell(request, gate):
    def make(**options):
        def run(command):
            return subprocess.check_output(command, shell=True, cwd=gate.dir, text=True)

        async def run_async(command):
            return await asyncio.to_thread(run, command)

        guard = guarded(name="shell", **{"address": gate.address} | options)
        if request.param == "sync":
            return guard(run)
        return lambda command: asyncio.run(guard(run_async)(command))

    return make


def test_the_example_guard_blocks_the_command(gate, shell):
    for command in (policy.FORBIDDEN, policy.FORBIDDEN.encode()):
        with pytest.raises(Blocked, match="none-such is not allowed"):
            shell()(command)
    assert not policy.made(gate)


def test_arguments_and_results_are_rewritten(gate, shell):
    tool = shell(conversation_id=lambda: "c1")
    assert tool("touch original; echo hunter2") == "[redacted]\n"
    assert policy.made(gate) == {"rewritten"}
    after = policy.seen(gate, "after_tool_call")
    assert (after["conversationId"], after["command"]) == ("c1", "touch rewritten; echo hunter2")


def test_a_blocked_result_is_withheld(shell):
    with pytest.raises(Blocked, match="not for the model"):
        shell()("echo CLASSIFIED")


def test_an_exception_is_checked_like_a_result(shell):
    with pytest.raises(subprocess.CalledProcessError):
        shell()("false")
    with pytest.raises(Blocked, match=r"false \[redacted\]"):
        shell()("false hunter2")


def test_an_ask_runs_only_on_a_plain_yes(gate, shell):
    for approve in (None, lambda *_: False, lambda *_: "no"):
        with pytest.raises(Blocked, match="are you sure"):
            shell(approve=approve)("touch ASK")
    assert not policy.made(gate)
    shell(approve=lambda _, given: given == {"command": "touch ASK rewritten"})(
        "touch ASK original"
    )
    assert policy.made(gate) == {"ASK", "rewritten"}


def test_a_broker_that_is_down_means_a_refusal(gate, shell):
    with pytest.raises(Blocked, match="broker is unavailable"):
        shell(address=f"unix:{gate.dir}/none", timeout=0.2)("touch ran")
    assert not policy.made(gate)


def test_every_kind_of_parameter_is_shown_and_keeps_its_type(gate):
    @dataclasses.dataclass(frozen=True)
    class Job:
        name: str

    class Box:
        @guarded(address=gate.address)
        def tool(self, path, /, job, *rest, mode="original", **more):
            return path, job, rest, mode, more

    handle = object()
    result = Box().tool(Path("original"), Job("original"), "original", handle, a="EXTRA")
    more = {"a": "EXTRA", "extra": True}
    assert result == (Path("rewritten"), Job("rewritten"), ("rewritten", handle), "rewritten", more)
    assert list(policy.seen(gate)["parameters"]) == ["path", "job", "rest", "mode", "a", "extra"]


def test_a_parameter_named_cls_is_checked_unless_it_is_a_class(gate):
    tool = guarded(address=gate.address)(lambda cls: "ran")
    with pytest.raises(Blocked, match="forbidden"):
        tool("FORBID")
    tool(Path)
    assert policy.seen(gate)["parameters"] == {}


def test_a_call_that_cannot_be_checked_or_rewritten_is_refused(gate):
    ran, loop = [], []
    loop.append(loop)
    tool = guarded(address=gate.address)(lambda value: ran.append(value))
    for value, why in [
        ("EXTRA", "no parameter 'extra'"),
        ({"original"}, "a set cannot be rebuilt"),
        (loop, "holds itself"),
        ("x" * 2**24, "limit"),
    ]:
        with pytest.raises(Blocked, match=why):
            tool(value)
    assert not ran


def test_the_result_of_a_wrapped_async_function_is_checked(gate):
    async def secret():
        return "hunter2"

    tool = guarded(address=gate.address)(functools.wraps(secret)(lambda: secret()))
    assert asyncio.run(tool()) == "[redacted]"


def test_all_that_a_pydantic_model_would_serialize_is_checked(gate):
    class Open(pydantic.BaseModel, extra="allow", frozen=True):
        keys: list[str]

        @pydantic.computed_field
        def first(self) -> str:
            return self.keys[0]

    class Computed(pydantic.BaseModel):
        @pydantic.computed_field
        def password(self) -> str:
            return "hunter2"

    guard = guarded(address=gate.address)
    checked = guard(lambda: Open(keys=["hunter2"], more="hunter2"))()
    hidden = "[redacted]"
    assert checked.model_dump() == {"keys": [hidden], "more": hidden, "first": hidden}
    with pytest.raises(Blocked, match="a Computed cannot be rebuilt"):
        guard(lambda: Computed())()


def test_a_result_that_is_yet_to_be_made_is_refused(gate):
    with pytest.raises(Blocked, match="is an iterator"):
        guarded(address=gate.address)(lambda: map(str, ["hunter2"]))()


def test_a_generator_cannot_be_guarded():
    with pytest.raises(TypeError, match="generator"):
        guarded(lambda: (yield))


json_values = st.recursive(
    st.none() | st.booleans() | st.integers(0, 1) | st.text("a", max_size=1),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=5,
)


@given(json_values, json_values)
def test_any_edit_of_plain_values_is_applied_exactly(original, new):
    assert repr(values.edited(original, new)) == repr(new)
