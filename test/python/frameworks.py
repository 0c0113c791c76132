"""The real OpenAI Agents SDK and LangGraph."""

# Annotations are then strings, which the frameworks must resolve in this module although the wrapper is in another.
from __future__ import annotations

import asyncio
from datetime import datetime
from decimal import Decimal
from typing import Annotated

from agents import Agent, RunContextWrapper, function_tool
from agents.tool_context import ToolContext
from chain import ANN, COMPLETED, INTERRUPTED, Case
from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import InjectedToolCallId, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.prebuilt import InjectedState, InjectedStore, ToolNode, ToolRuntime
from langgraph.store.base import BaseStore
from langgraph.types import Command, interrupt
from pydantic import BaseModel
from scripted import QUESTION, answers_in, graph_of, run_agent

from anchorlog import approve, context, guard

ran = []


class Order(BaseModel):
    amount: Decimal
    at: datetime


ORDER = {"amount": "12.50", "at": "2030-01-01T12:00:00Z"}


def refund(order: Order, memo: str = "none") -> str:
    """Refunds an order.

    Args:
        order: What to refund.
        memo: Why.
    """
    ran.append("refund")
    return f"sent {order.amount}"


async def look_up(wrapper: RunContextWrapper[object], key: str) -> str:
    """Looks a key up."""
    ran.append("look_up")
    return key


def note(wrapper: ToolContext[object], text: str) -> str:
    """Takes a note."""
    ran.append("note")
    return wrapper.tool_call_id


async def search(text: str, config: RunnableConfig, runtime: ToolRuntime) -> str:
    """Searches."""
    ran.append("search")
    return f"{config['configurable']['user']} {runtime.tool_call_id}"


def remember(
    text: str,
    account: Annotated[str, InjectedState("account")],
    store: Annotated[BaseStore, InjectedStore()],
    call: Annotated[str, InjectedToolCallId],
    callbacks=None,
) -> str:
    """Remembers."""
    ran.append("remember")
    return f"{account} {call}"


def reply(text: str, call: Annotated[str, InjectedToolCallId]) -> str:
    """Replies."""
    return text


AGENT_TOOLS, GRAPH_TOOLS = [refund, look_up, note], [refund, search, remember]
REFUND = ("refund", {"order": ORDER, "memo": "lost"})
AGENT_CALLS = [REFUND, ("look_up", {"key": "k"}), ("note", {"text": "t"})]
GRAPH_CALLS = [REFUND, ("remember", {"text": "t"}), ("search", {"text": "t"})]
CONFIG = {"configurable": {"user": "ann"}}


def agent_of(*functions):
    return Agent(name="support", tools=[function_tool(guard(function)) for function in functions])


def node_of(*functions, **options):
    return ToolNode([tool(guard(function)) for function in functions], **options)


class Recorded(Case):
    def calls(self):
        actions = [record["action"] for record in self.requests()]
        return {action["tool"]: (action.get("tool_call_id"), action["argument_count"]) for action in actions}

    def test_the_schemas_are_those_of_the_bare_functions(self):
        for function in AGENT_TOOLS:
            bare, guarded = function_tool(function), function_tool(guard(function))
            for field in ("name", "description", "params_json_schema"):
                self.assertEqual(getattr(guarded, field), getattr(bare, field))
        for function in GRAPH_TOOLS:
            bare, guarded = tool(function), tool(guard(function))
            self.assertEqual(guarded.tool_call_schema.model_json_schema(), bare.tool_call_schema.model_json_schema())

    async def test_an_openai_agent(self):
        with context(task="ticket-1", on_behalf_of=ANN):
            answers = await run_agent(agent_of(*AGENT_TOOLS), *AGENT_CALLS, context=object())
        self.assertEqual(answers, ["sent 12.50", "k", "call_note"])
        self.assertEqual(self.calls(), {"refund": (None, 2), "look_up": ("call_look_up", 1), "note": ("call_note", 1)})
        self.assertEqual([(one["task_id"], one["on_behalf_of"]) for one in self.requests()], [("ticket-1", ANN)] * 3)
        self.assert_outcomes(*[COMPLETED] * 3)

    async def test_the_tool_of_a_cancelled_run_is_interrupted(self):
        started = asyncio.Event()

        async def slow() -> str:
            """Never ends."""
            started.set()
            await asyncio.Event().wait()

        for run in (run_agent(agent_of(slow), ("slow", {})), graph_of(node_of(slow), ("slow", {})).ainvoke(QUESTION)):
            started.clear()
            task = asyncio.create_task(run)
            await started.wait()
            task.cancel()
            await asyncio.wait([task])
        await asyncio.to_thread(self.assert_outcomes, INTERRUPTED, INTERRUPTED)

    async def test_an_async_graph(self):
        with context(task="ticket-2"):
            state = await graph_of(node_of(*GRAPH_TOOLS), *GRAPH_CALLS).ainvoke(QUESTION, CONFIG)
        self.assertEqual(answers_in(state), ["sent 12.50", "a1 call_remember", "ann call_search"])
        # What is injected from the state is something that the tool acts on, so it is digested.
        expected = {"refund": ("call_refund", 2), "remember": ("call_remember", 2), "search": ("call_search", 1)}
        self.assertEqual(self.calls(), expected)
        self.assertEqual([record["task_id"] for record in self.requests()], ["ticket-2"] * 3)
        self.assert_outcomes(*[COMPLETED] * 3)

    def test_a_plain_graph(self):
        state = graph_of(node_of(refund, remember), *GRAPH_CALLS[:2]).invoke(QUESTION)
        self.assertEqual(answers_in(state), ["sent 12.50", "a1 call_remember"])
        self.assertEqual(self.calls(), {"refund": ("call_refund", 2), "remember": ("call_remember", 2)})
        self.assert_outcomes(COMPLETED, COMPLETED)

    def test_a_tool_that_answers_with_an_error_has_failed(self):
        error = ToolMessage("declined", tool_call_id="call_pay", status="error")
        success = ToolMessage("sent", tool_call_id="call_pay")

        def pay():
            """Pays."""
            return result

        command = Command(update={"messages": [error]})
        for result in (error, command, [command], success):  # noqa: B007
            graph_of(node_of(pay), ("pay", {})).invoke(QUESTION)
        guard(lambda: Command(update={"messages": [error, success]}))()
        guard(lambda: Command(goto="model"))()
        self.assert_outcomes(*[{"state": "failed", "effect": None}] * 3, *[COMPLETED] * 3)

    def test_an_interrupt_fails_one_action_and_resuming_starts_another(self):
        def ask() -> str:
            """Asks."""
            return interrupt("sure?")

        graph = graph_of(node_of(ask), ("ask", {})).builder.compile(checkpointer=InMemorySaver())
        config = {"configurable": {"thread_id": "1"}}
        graph.invoke(QUESTION, config)
        self.assertEqual(answers_in(graph.invoke(Command(resume="yes"), config)), ["yes"])
        self.assertEqual(len({record["action_id"] for record in self.requests()}), 2)
        self.assert_outcomes({"state": "failed", "error": {"name": "GraphInterrupt"}}, COMPLETED)

    def test_an_injected_call_id_outside_a_graph(self):
        tool(guard(reply)).invoke({"type": "tool_call", "name": "reply", "args": {"text": "t"}, "id": "call_1"})
        self.assertEqual(self.calls(), {"reply": ("call_1", 1)})

    async def test_an_approval_reaches_the_tool_through_each_framework(self):
        guarded = guard(requires_approval=True)(refund)
        arguments = {"order": Order(**ORDER), "memo": "lost"}
        with context(approvals={"refund": approve(guarded, arguments, by=ANN)}):
            answers = await run_agent(Agent(name="support", tools=[function_tool(guarded)]), REFUND)
        with context(approvals={"refund": approve(guarded, arguments, by=ANN)}):
            answers += answers_in(await graph_of(ToolNode([guarded]), REFUND).ainvoke(QUESTION))
        self.assertEqual(answers, ["sent 12.50"] * 2)


class LogKilled(Case):
    def tearDown(self):
        self.assertEqual(ran, [])
        self.assertEqual(
            [record["outcome"]["reason"] for record in self.records("action.denied")], ["not-recorded"] * 3
        )

    async def test_no_tool_of_an_openai_agent_runs(self):
        await run_agent(agent_of(*AGENT_TOOLS), *AGENT_CALLS)

    async def test_no_tool_of_a_graph_runs(self):
        state = await graph_of(node_of(*GRAPH_TOOLS, handle_tool_errors=True), *GRAPH_CALLS).ainvoke(QUESTION, CONFIG)
        for answer in answers_in(state):
            self.assertIn("not-recorded", answer)
