"""Guards agents of the OpenAI Agents SDK. Needs the `openai-agents` extra.

The SDK has no middleware, and its hooks and guardrails can neither rewrite a call nor see every
kind of tool. So `guard` puts checked copies in place of an agent's tools. Importing this module
also wraps the SDK's runner and its choice of a model and of handoffs.
That changes nothing for other agents.
"""

import contextlib
import copy
import json
from collections.abc import Iterator
from typing import Any, ClassVar, TypeVar, Unpack

from agents import (
    Agent,
    Handoff,
    OpenAIConversationsSession,
    RunConfig,
    RunContextWrapper,
    RunState,
    Tool,
    UserError,
    handoff,
    is_openai_responses_compaction_aware_session,
)
from agents import run as runner_module
from agents.run_internal import run_loop, turn_preparation
from agents.run_internal.run_grouping import resolve_run_grouping

from hookgate.adapters.base.gate import Options
from hookgate.adapters.base.messages import parameters_of
from hookgate.adapters.base.tool_call import Approve, Blocked, resolved
from hookgate.adapters.context import ContextOption
from hookgate.adapters.openai_agents._marks import mark_guarded
from hookgate.adapters.openai_agents._model import GuardedModel
from hookgate.adapters.openai_agents._run import (
    Conversation,
    Guard,
    Run,
    current_run,
    is_in_function_tool,
)
from hookgate.adapters.openai_agents._tools import guarded_tool, is_guarded

__all__ = ["Blocked", "guard"]

A = TypeVar("A", bound=Agent[Any])


def guard(
    agent: A,
    *,
    approve: Approve | None = None,
    context: ContextOption = None,
    **options: Unpack[Options],
) -> A:
    """Guards the agent in place, with each agent that it hands off to or runs. Returns it.

    When a plugin asks, the call runs only if `approve(question, parameters)` returns True. With
    `wait=SECONDS`, or with no such function, the broker's approvers are asked. `context` adds
    fields to each event's context: a mapping, or a function of the run's context that returns one.
    `address`, `timeout` and `credentials` are as for `Client`.
    """
    if not isinstance(agent, Agent):
        raise TypeError(f"hookgate can guard an Agent, but not a {type(agent).__name__}")
    _guard_all(agent, Guard(options, approve, context))
    return agent


class _GuardedAgent(Agent[Any]):
    """Mixed into the class of a guarded agent, so that its clones are guarded too."""

    hookgate: ClassVar[Guard]

    async def get_all_tools(self, run_context: RunContextWrapper[Any]) -> list[Tool]:
        """The tools of MCP servers and of a sandbox exist only from here on."""
        tools = await super().get_all_tools(run_context)
        return [guarded_tool(tool, self.hookgate) for tool in tools]


def _guard_all(first: Agent[Any], guard: Guard) -> None:
    """Guards every agent that can be reached from this one. They may form a cycle."""
    waiting = [first]
    visited = set()
    while waiting:
        agent = waiting.pop()
        if id(agent) not in visited:
            visited.add(id(agent))
            _guard_one(agent, guard)
            waiting += _next_agents(agent)


def _guard_one(agent: Agent[Any], guard: Guard) -> None:
    if isinstance(agent, _GuardedAgent) and agent.hookgate != guard:
        raise ValueError(f"the agent {agent.name!r} is already guarded, with other options")
    if not all(is_guarded(tool, guard) for tool in agent.tools):
        agent.tools = [guarded_tool(tool, guard) for tool in agent.tools]
    if not all(is_guarded(item, guard) for item in agent.handoffs):
        agent.handoffs = [_guarded_handoff(item, guard) for item in agent.handoffs]
    if not isinstance(agent, _GuardedAgent):
        own_class = type(agent)
        bases = (_GuardedAgent,) if own_class is Agent else (_GuardedAgent, own_class)
        agent.__class__ = type(own_class.__name__, bases, {"hookgate": guard})


def _next_agents(agent: Agent[Any]) -> list[Agent[Any]]:
    references = [getattr(item, "_agent_ref", None) for item in agent.handoffs]
    found = [reference() for reference in references if reference]
    found += [getattr(tool, "_agent_instance", None) for tool in agent.tools]
    return [item for item in found if isinstance(item, Agent)]


def _guarded_handoff(item: Agent[Any] | Handoff[Any, Any], guard: Guard) -> Handoff[Any, Any]:
    """A handoff is checked as a call of its tool, because it may run code on the model's input."""
    original = item if isinstance(item, Handoff) else handoff(item)
    if is_guarded(original, guard):
        return original

    async def invoke(context: RunContextWrapper[Any], text: str) -> Any:
        call = guard.new_call(original.tool_name, None)
        try:
            allowed = await call.admit(parameters_of(text), guard.approve)
        finally:
            current_run.get().notes += call.take_notes()
        if call.rewritten:
            text = json.dumps(allowed)
        async with call.errors_checked():
            target = await original.on_invoke_handoff(context, text)
        _guard_all(target, guard)
        return target

    async def report(context: RunContextWrapper[Any], error: Exception) -> str:
        if isinstance(error, Blocked):
            return str(error)
        if original.failure_error_function is None:
            raise error
        text: str = await resolved(original.failure_error_function(context, error))
        return text

    guarded = copy.copy(original)
    guarded.on_invoke_handoff = invoke
    guarded.failure_error_function = report
    return mark_guarded(guarded, guard)


class _Runner(runner_module.AgentRunner):
    """Notes what each run is, and passes it on. The tasks of the run inherit `current_run`."""

    def __init__(self, inner: runner_module.AgentRunner) -> None:
        self._inner = inner

    async def run(self, starting_agent: Agent[Any], input: Any, **options: Any) -> Any:
        with _running(starting_agent, input, options):
            return await self._inner.run(starting_agent, input, **options)

    def run_sync(self, starting_agent: Agent[Any], input: Any, **options: Any) -> Any:
        with _running(starting_agent, input, options):
            return self._inner.run_sync(starting_agent, input, **options)

    def run_streamed(self, starting_agent: Agent[Any], input: Any, **options: Any) -> Any:
        with _running(starting_agent, input, options):
            return self._inner.run_streamed(starting_agent, input, **options)


@contextlib.contextmanager
def _running(agent: Agent[Any], given: Any, options: dict[str, Any]) -> Iterator[None]:
    outer = current_run.get(None)
    if outer is not None and outer.guard is not None:
        run = Run(outer.conversation, outer.context, outer.guard, is_nested=True)
        run.is_delegated = is_in_function_tool.get()
    else:
        run = Run(_conversation(given, options), _program_context(given, options))
    if isinstance(agent, _GuardedAgent):
        run.guard = agent.hookgate
    if run.guard is not None:
        _check_session(options.get("session"))
        _guard_all(agent, run.guard)  # It may have been given more tools or handoffs since.
    token = current_run.set(run)
    try:
        yield
    finally:
        current_run.reset(token)


def _check_session(session: Any) -> None:
    """These sessions send the stored history to the provider, and no model call is made for it."""
    is_remote = isinstance(session, OpenAIConversationsSession)
    if is_remote or is_openai_responses_compaction_aware_session(session):
        raise UserError(
            f"{type(session).__name__} would send prompts as they were typed to the provider, even "
            "those that hookgate blocks: use a local session, or pass conversation_id"
        )


def _conversation(given: Any, options: dict[str, Any]) -> Conversation:
    saved_id = given._conversation_id if isinstance(given, RunState) else None
    config = options.get("run_config") or {}
    kind, name = resolve_run_grouping(
        conversation_id=options.get("conversation_id") or saved_id,
        session=options.get("session"),
        group_id=config.get("group_id") if isinstance(config, dict) else config.group_id,
    )
    is_named = kind != "run"
    return Conversation(name if is_named else f"run-{name}", is_named)


def _program_context(given: Any, options: dict[str, Any]) -> Any:
    context = options.get("context")
    if context is None and isinstance(given, RunState):
        context = given._context
    return context.context if isinstance(context, RunContextWrapper) else context


def _get_model(agent: Agent[Any], run_config: RunConfig) -> Any:
    """Wraps whichever model the SDK chooses: the agent's, the run's or a provider's."""
    model = turn_preparation.get_model(agent, run_config)
    run = current_run.get(None)
    if not isinstance(agent, _GuardedAgent):
        if run is not None and run.guard is not None:
            raise UserError(f"the agent {agent.name!r} joined a guarded run without `guard`")
        return model
    if run is None:
        raise UserError("hookgate's runner was replaced: import its adapter after setting yours")
    run.guard = agent.hookgate
    return GuardedModel(model, agent.hookgate, run)


async def _get_handoffs(agent: Agent[Any], context: RunContextWrapper[Any]) -> list[Any]:
    """A tool or a hook may have added a handoff since the run began."""
    handoffs = await turn_preparation.get_handoffs(agent, context)
    if not isinstance(agent, _GuardedAgent):
        return handoffs
    return [_guarded_handoff(item, agent.hookgate) for item in handoffs]


def _replace_in_run_loop(name: str, replacement: object) -> None:
    if vars(run_loop).get(name) is not getattr(turn_preparation, name):
        raise ImportError("hookgate cannot guard this version of openai-agents")
    vars(run_loop)[name] = replacement


runner_module.set_default_agent_runner(_Runner(runner_module.get_default_agent_runner()))
_replace_in_run_loop("get_model", _get_model)
_replace_in_run_loop("get_handoffs", _get_handoffs)
