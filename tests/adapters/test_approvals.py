"""The Python adapters with approvers."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import agents
import pytest
from agent_hooks import AgentContextBuilder, InterceptionBlocked, InterceptionEmitter
from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

import asking_broker
import browser
from adapters import openai_script
from asking_broker import REPEAT, logged_actions, new_conversation
from hookgate.adapters import agent_hooks, openai_agents
from hookgate.adapters.function import Blocked, guarded
from hookgate.adapters.langchain import HookgateMiddleware
from hookgate.adapters.pydantic_ai import Hookgate


@pytest.fixture(scope="module")
def bot(shared_rig):
    return asking_broker.serve(shared_rig)


class Shop:
    """An agent that makes one refund in each run. `run` returns what the model was told."""

    def __init__(self, rig):
        self.address = rig.address
        self.conversation = new_conversation()
        self.refunds = []

        def refund(order: str) -> str:
            """Refunds an order."""
            self.refunds.append(order)
            return "refunded"

        self.tool = refund


class FunctionShop(Shop):
    def run(self, order, has_prompt=False, answer=True, **options):
        approve = (lambda question, parameters: answer) if has_prompt else None
        guard = guarded(
            address=self.address,
            conversation_id=lambda: self.conversation,
            approve=approve,
            **options,
        )
        try:
            return guard(self.tool)(order)
        except Blocked as blocked:
            return str(blocked)


class Scripted(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


class LangChainShop(Shop):
    def run(self, order, has_prompt=False, answer=True, **options):
        call = {"name": "refund", "args": {"order": order}, "id": new_conversation()}
        agent = create_agent(
            Scripted(messages=iter([AIMessage("", tool_calls=[call]), AIMessage("Done.")])),
            [self.tool],
            middleware=[HookgateMiddleware(address=self.address, **options)],
            checkpointer=InMemorySaver() if has_prompt else None,
        )
        config = {"configurable": {"thread_id": self.conversation}}
        state = self.invoke(agent, {"messages": "Refund it."}, config)
        if "__interrupt__" in state:
            resume = Command(resume={"type": "approve" if answer else "reject"})
            state = self.invoke(agent, resume, config)
        return state["messages"][-2].content

    def invoke(self, agent, given, config):
        return agent.invoke(given, config)


class AsyncLangChainShop(LangChainShop):
    def invoke(self, agent, given, config):
        return asyncio.run(agent.ainvoke(given, config))


class PydanticShop(Shop):
    def run(self, order, has_prompt=False, answer=True, **options):
        def model(messages, info):
            if len(messages) == 1:
                return ModelResponse([ToolCallPart("refund", {"order": order})])
            return ModelResponse([TextPart(str(messages[-1].parts[0].content))])

        agent = Agent(
            FunctionModel(model),
            tools=[self.tool],
            output_type=[str, DeferredToolRequests],
            capabilities=[Hookgate(address=self.address, **options)],
        )
        run = asyncio.run(agent.run("Refund it.", conversation_id=self.conversation))
        if isinstance(run.output, DeferredToolRequests):
            results = DeferredToolResults(approvals=dict.fromkeys(run.output.metadata, answer))
            history = run.all_messages()
            run = asyncio.run(agent.run(message_history=history, deferred_tool_results=results))
        return run.output


class OpenAIShop(Shop):
    def run(self, order, has_prompt=False, answer=True, **options):
        model = openai_script.Model(openai_script.call("refund", order=order))
        agent = agents.Agent("shop", model=model, tools=[agents.function_tool(self.tool)])
        approve = (lambda question, parameters: answer) if has_prompt else None
        openai_agents.guard(agent, address=self.address, approve=approve, **options)
        openai_script.run(agent, run_config={"group_id": self.conversation})
        return model.requests[-1][-1]["output"]


class AgentHooksShop(Shop):
    def run(self, order, has_prompt=False, answer=True, **options):
        approve = (lambda question, parameters: answer) if has_prompt else None
        emitter = InterceptionEmitter(timeout=None)
        emitter.register(agent_hooks.Hookgate(address=self.address, approve=approve, **options))
        builder = AgentContextBuilder(agent_id="a", framework="test", session_id=self.conversation)
        context = builder.pre_tool_call(call_id="1", name="refund", args={"order": order})
        try:
            return self.tool(**asyncio.run(emitter.emit(context)).target)
        except InterceptionBlocked as blocked:
            return blocked.result.verdict.reason


SHOPS = [FunctionShop, LangChainShop, AsyncLangChainShop, PydanticShop, OpenAIShop, AgentHooksShop]


@pytest.fixture(params=SHOPS)
def shop(request, shared_rig, bot):
    return request.param(shared_rig)


def answered(shop, bot, answer, *arguments, **options):
    """Runs the agent, and gives this answer while it waits."""
    before = list(shop.refunds)
    with ThreadPoolExecutor() as pool:
        told = pool.submit(shop.run, *arguments, **options)
        approval = bot.next(shop.conversation)
        assert shop.refunds == before
        bot.answer(approval.id, *answer)
        return told.result()


def test_a_refund_waits_and_runs_once_as_it_was_approved(shop, bot):
    assert answered(shop, bot, ["approve"], "ASK original", True, wait=60) == "refunded"
    told = answered(shop, bot, ["deny", "Offer a voucher."], "ASK original", True, wait=60)
    assert "Offer a voucher." in told
    assert shop.refunds == ["ASK rewritten"]


def test_after_the_wait_the_repeated_call_runs(shop, bot):
    assert REPEAT in shop.run("ASK", True, wait=0.05)
    bot.answer(bot.next(shop.conversation).id)
    assert shop.run("ASK", True, wait=0) == "refunded"
    assert REPEAT in shop.run("ASK", True, wait=0)
    assert shop.refunds == ["ASK"]


def test_an_ask_that_names_approvers_is_not_for_the_hosts_own_user(shop, bot):
    assert "Not today." in answered(shop, bot, ["deny", "Not today."], "SECURITY", True)
    assert not shop.refunds


def test_the_hosts_own_prompt_stays_and_its_yes_is_logged(shop, shared_rig):
    assert shop.run("ASK", has_prompt=True) == "refunded"
    assert logged_actions(shared_rig, shop.conversation, "host_approved") == ["host_approved"]


@pytest.mark.parametrize("kind", [FunctionShop, LangChainShop, OpenAIShop])
def test_its_no_is_logged_and_without_a_prompt_the_approvers_are_asked(kind, shared_rig, bot):
    shop = kind(shared_rig)
    assert "not approved" in shop.run("ASK", has_prompt=True, answer=False)
    assert logged_actions(shared_rig, shop.conversation, "host_denied") == ["host_denied"]
    assert answered(shop, bot, ["approve"], "ASK") == "refunded"


def test_agent_hooks_does_not_wait_by_default_since_its_host_allows_five_seconds(shared_rig, bot):
    shop = AgentHooksShop(shared_rig)
    assert REPEAT in shop.run("ASK original")
    bot.answer(bot.next(shop.conversation).id)
    assert shop.run("ASK original") == "refunded"
    assert shop.refunds == ["ASK rewritten"]


def test_a_pydantic_output_function_waits_for_the_approvers(shared_rig, bot):
    shop = Shop(shared_rig)
    model = FunctionModel(
        lambda _, info: ModelResponse([ToolCallPart(info.output_tools[0].name, {"order": "ASK"})])
    )
    agent = Agent(model, output_type=shop.tool, capabilities=[Hookgate(address=shop.address)])
    shop.run = lambda: asyncio.run(agent.run("Go.", conversation_id=shop.conversation)).output
    assert answered(shop, bot, ["approve"]) == "refunded"
    assert shop.refunds == ["ASK"]


@pytest.mark.parametrize("wait", [-1, float("nan"), float("inf")])
def test_a_bad_wait_is_refused_at_once(wait):
    with pytest.raises(ValueError, match="wait must be"):
        HookgateMiddleware(wait=wait)


@pytest.mark.hosts
def test_a_refund_in_langchain_is_answered_in_a_real_browser(rig):
    browser.require_browser()
    url, console = browser.console_config()
    asking_broker.serve(rig, console)
    shop = LangChainShop(rig)
    with ThreadPoolExecutor() as pool:
        told = pool.submit(shop.run, "ASK 1", wait=60)
        assert "ASK 1" in browser.answer(url, "approve", "refund")
        assert told.result() == "refunded"
        told = pool.submit(shop.run, "ASK 2", wait=60)
        browser.answer(url, "deny", "refund", "Offer a voucher.")
        assert "Offer a voucher." in told.result()
    assert REPEAT in shop.run("ASK 3", wait=0.05)
    browser.answer(url, "approve", "refund")
    assert shop.run("ASK 3", wait=0) == "refunded"
    assert shop.refunds == ["ASK 1", "ASK 3"]
