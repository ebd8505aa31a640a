"""The checks that every plugin gets."""

import asyncio
import json
import signal
import time

import grpc

from hookgate.v1 import plugin_pb2
from hookgate_broker.chain.limits import Limits
from hookgate_broker.conformance.checklist import Checklist
from hookgate_broker.conformance.fake_broker import FakeBroker, Fault
from hookgate_broker.conformance.replies import expect, new_call, reply_to, tool_call, try_call

_PING = plugin_pb2.Ping()
_UNKNOWN_FIELD = b"\xc2\x3e\x05later"  # Field 1000, a string.
_TEXT = 'naïve 密码 שלום 🙂 e\u0301 \u2028 "quoted" \\ <&> \t\n\x00'


CHECKLIST = Checklist()
must = CHECKLIST.must
should = CHECKLIST.should


@must
async def register(broker: FakeBroker) -> None:
    """Registers first, with its id and its token."""
    await broker.attached()


@must
async def no_opinion(broker: FakeBroker) -> None:
    """Replies once to each call, with its id and a verdict."""
    await try_call(broker, tool_call("exec", command="ls"))
    await try_call(broker, tool_call("exec"))


@must
async def block(broker: FakeBroker) -> None:
    """Blocks, with a reason."""
    await try_call(broker, tool_call("block", reason="not today"))


@must
async def ask(broker: FakeBroker) -> None:
    """Asks, with a reason."""
    await try_call(broker, tool_call("ask", reason="are you sure?"))


@must
async def answer(broker: FakeBroker) -> None:
    """Answers, with a JSON value."""
    await try_call(broker, {"message": {"text": "hello"}}, "message_received")


@must
async def error(broker: FakeBroker) -> None:
    """Reports a handler's failure in Reply.error, and goes on."""
    await broker.attached()
    call = new_call(broker, tool_call("fail"))
    await broker.send(calls=[call])
    if not (await reply_to(broker, call)).error:
        raise Fault("its reply to a call that failed has no `error`")
    await try_call(broker, tool_call("exec"))


@must
async def rewrite(broker: FakeBroker) -> None:
    """Rewrites by sending the whole payload, using its settings."""
    await try_call(broker, tool_call("rewrite", drop=1, keep="this"))
    await try_call(broker, tool_call("rewrite"))


@must
async def unknown_keys(broker: FakeBroker) -> None:
    """Keeps the rest of the payload in a rewrite, whatever it holds."""
    odd = {"": None, "__proto__": {"a": 1}, "list": [], "map": {}, "no": False, "0": [[None, ""]]}
    await try_call(broker, tool_call("rewrite", **odd) | {"context": odd, "addedLater": odd})


@must
async def key_case(broker: FakeBroker) -> None:
    """Tells apart keys that differ only in case."""
    payload = tool_call("block", REASON="wrong", reason="right", Reason="wrong")
    await try_call(broker, {"TOOLNAME": "exec", **payload, "ToolName": "exec"})
    await try_call(broker, tool_call("rewrite", Drop=1, STAMP=2))


@must
async def numbers(broker: FakeBroker) -> None:
    """Keeps big integers and fractions exact in a rewrite."""
    more = [-(2**63), 2**64 - 1, 10**30 + 1, 0.1, 1.2345678901234567, 1e-300, 0]
    await try_call(broker, tool_call("rewrite", id=2**53 + 1, more=more))
    # A double holds none of these, so Python cannot write them either.
    fractions = b"[0.12345678901234567890123, 9007199254740993.5, 1e-400]"
    await try_call(broker, b'{"toolName": "rewrite", "parameters": {"amounts": %b}}' % fractions)


@must
async def text(broker: FakeBroker) -> None:
    """Reads and writes text in any script, escaped or not."""
    for payload in tool_call("block", reason=_TEXT), tool_call("rewrite", **{_TEXT: _TEXT}):
        await try_call(broker, payload)
        await try_call(broker, json.dumps(payload, indent=1).encode())


@must
async def half_emoji(broker: FakeBroker) -> None:
    """Keeps a lone surrogate, which is what cutting an emoji leaves."""
    await try_call(broker, tool_call("rewrite", text="cut here \ud83d"))


@must
async def large(broker: FakeBroker) -> None:
    """Takes a frame of nearly 32 MiB, and rewrites its payload."""
    await broker.attached()
    command = "x" * (Limits().payload_bytes - 1024)
    call = new_call(broker, tool_call("rewrite", command=command))
    call.event.tool.command = command  # As in a real shell call, which so outgrows its payload.
    await broker.send(calls=[call])
    await expect(broker, call)


@must
async def unknown_fields(broker: FakeBroker) -> None:
    """Ignores proto fields that it does not know."""
    await broker.attached()
    call = new_call(broker, tool_call("block", reason="as before"))
    frame = plugin_pb2.AttachResponse(calls=[call])
    for message in frame, frame.calls[0], frame.calls[0].event, frame.calls[0].event.tool:
        message.MergeFromString(_UNKNOWN_FIELD)
    await broker.write(plugin_pb2.AttachResponse.FromString(_UNKNOWN_FIELD))
    await broker.write(frame)
    await expect(broker, call)


@must
async def ping(broker: FakeBroker) -> None:
    """Answers each ping with a pong."""
    stream = await broker.attached()
    for _ in range(2):
        stream.pongs.clear()
        await broker.send(ping=_PING)
        await broker.until(lambda: stream.pongs, "a pong")
        if stream.pongs[0].stuck:
            raise Fault("its pong says `stuck`, though it has nothing to do")


@must
async def many_calls(broker: FakeBroker) -> None:
    """Reads all of a frame that holds many calls and a ping."""
    stream = await broker.attached()
    names = ["block", "rewrite", "exec", "ask"] * 50
    calls = [new_call(broker, tool_call(name, reason=f"#{n}")) for n, name in enumerate(names)]
    stream.pongs.clear()
    await broker.send(calls=calls, ping=_PING)
    for number, call in enumerate(calls, 1):
        await expect(broker, call, f"a reply to call {number} of {len(calls)} in one frame")
    await broker.until(lambda: stream.pongs, "a pong for a ping that came with calls")


@must
async def deadline(broker: FakeBroker) -> None:
    """Goes on after a call expires, and after any id is cancelled."""
    await broker.attached()
    answered = new_call(broker, tool_call("exec"))
    await broker.send(calls=[answered])
    await expect(broker, answered)
    late = new_call(broker, tool_call("sleep", ms=200))
    late.timeout_ms = 50
    await broker.send(calls=[late])
    await asyncio.sleep(0.05)
    await broker.send(cancelled=[late.id, answered.id])
    began = time.monotonic()
    await try_call(broker, tool_call("sleep", ms=250))
    if time.monotonic() - began < 0.2:
        raise Fault("it did not wait on `sleep`, so no check can catch it with a call in flight")


@should
async def concurrency(broker: FakeBroker) -> None:
    """Answers calls and pings while a slow call runs."""
    stream = await broker.attached()
    slow, quick = (new_call(broker, tool_call("sleep", ms=ms)) for ms in (_slow_ms(broker), 0))
    stream.pongs.clear()
    await broker.send(calls=[slow])
    await broker.send(calls=[quick], ping=_PING)
    await broker.until(lambda: quick.id in stream.replies and stream.pongs, "a reply and a pong")
    if slow.id in stream.replies:
        raise Fault("a quick call or a ping had to wait for a slow call")
    await broker.send(cancelled=[slow.id])


def _slow_ms(broker: FakeBroker) -> int:
    return round(min(broker.timeout / 2, 2) * 1000)


@should
async def cancel(broker: FakeBroker) -> None:
    """Drops a call that is cancelled."""
    stream = await broker.attached()
    for ms in (500, 2500):  # On a busy machine, a short call may end before it is cancelled.
        call = new_call(broker, tool_call("sleep", ms=ms))
        await broker.send(calls=[call])
        await broker.send(cancelled=[call.id])
        await try_call(broker, tool_call("sleep", ms=ms + 100))
        if call.id not in stream.replies:
            return
    raise Fault("it finished a cancelled call, and replied to it")


@must
async def stream_end(broker: FakeBroker) -> None:
    """Exits when the stream ends, or reconnects and drops unfinished calls."""
    await broker.attached()
    await broker.send(calls=[new_call(broker, tool_call("sleep", ms=300))])
    broker.hang_up(grpc.StatusCode.UNAVAILABLE, "the broker is stopping")
    await broker.until(
        lambda: broker.arrivals or broker.exit_code is not None, "a new stream or an exit"
    )
    if broker.arrivals:
        await try_call(broker, tool_call("sleep", ms=400))
    else:
        await broker.reset()


@should
async def reconnect(broker: FakeBroker) -> None:
    """Finds a broker that has restarted, and takes its settings."""
    await try_call(broker, tool_call("rewrite"))
    await broker.vanish()
    await asyncio.sleep(0.3)  # So that its first attempts fail.
    await broker.listen()
    await try_call(broker, tool_call("rewrite"))


@should
async def shutdown(broker: FakeBroker) -> None:
    """On SIGTERM, says goodbye, answers until the stream ends, and exits with 0."""
    await try_call(broker, tool_call("exec"))
    stream = await broker.attached()
    call = new_call(broker, tool_call("sleep", ms=200))
    await broker.send(calls=[call])
    assert broker.child
    broker.child.send(signal.SIGTERM)
    await broker.until(lambda: stream.said_goodbye, "its `goodbye`")
    last = new_call(broker, tool_call("exec"))
    await broker.send(calls=[last])
    await expect(broker, call, "a reply to a call in flight")
    await expect(broker, last, "a reply to a call after its `goodbye`")
    broker.hang_up(grpc.StatusCode.OK)
    await broker.until(lambda: broker.exit_code is not None, "an exit")
    if broker.exit_code:
        raise Fault(f"it exited with {broker.exit_code}")
    await broker.reset()


@should
async def refusal(broker: FakeBroker) -> None:
    """Exits with the broker's message when it is refused."""
    await broker.reset()
    await broker.registered()
    message = "this refusal is a test"
    broker.hang_up(grpc.StatusCode.PERMISSION_DENIED, message)
    await broker.until(lambda: broker.arrivals or broker.exit_code is not None, "an exit")
    assert broker.child
    if broker.arrivals:
        raise Fault("it tried again after PERMISSION_DENIED")
    if not broker.exit_code:
        raise Fault("it exited with 0, as if all were well")
    if not any(message in line for line in broker.child.output):
        raise Fault("its last lines of output lack the status's message")
    await broker.reset()


@must
async def first_frame(broker: FakeBroker) -> None:
    """Answers a call that comes in the same frame as `accepted`."""
    await broker.reset()
    stream = await broker.registered()
    accepted = stream.accepted()
    call = new_call(broker, tool_call("rewrite"))
    await broker.send(accepted=accepted, calls=[call])
    await expect(broker, call)
