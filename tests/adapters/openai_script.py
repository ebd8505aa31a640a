"""A scripted model for the OpenAI Agents SDK, whose tracing is turned off here."""

import asyncio
import json
import uuid

import agents
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call

agents.set_tracing_disabled(True)


def call(tool, /, **arguments):
    return function_call(tool, arguments, call_id=uuid.uuid4().hex)


class Model(ScriptedModel):
    """Each step is a text, an output item, or a function of the request. Then it says "done"."""

    def __init__(self, *steps):
        self.requests = []
        self.script = list(steps)
        super().__init__([ModelStep.respond(self.respond)] * (len(steps) + 1))

    def respond(self, call):
        self.requests.append(call.input)
        step = self.script.pop(0) if self.script else "done"
        step = step(call.input) if callable(step) else step
        return [assistant_message(step) if isinstance(step, str) else step]

    @property
    def told(self):
        return json.dumps(self.requests[-1])


def run(agent, given="go", mode="sync", **options):
    async def stream():
        result = agents.Runner.run_streamed(agent, given, **options)
        result.events = [event async for event in result.stream_events()]
        return result

    return asyncio.run(stream() if mode == "stream" else agents.Runner.run(agent, given, **options))
