"""Runs each framework's own loop on a model that asks for the given calls, and then stops."""

from agents import RunConfig, Runner
from agents.testing import ScriptedModel, assistant_message, function_call
from langchain_core.language_models import FakeMessagesListChatModel
from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import tools_condition
from langgraph.store.memory import InMemoryStore


async def run_agent(agent, *calls, context=None):
    """Each call is a tool's name and its arguments. Returns what the tools answered."""
    asked = [function_call(name, arguments, call_id=f"call_{name}") for name, arguments in calls]
    config = RunConfig(model=ScriptedModel([asked, [assistant_message("done")]]), tracing_disabled=True)
    result = await Runner.run(agent, "go", context=context, run_config=config)
    return [item.output for item in result.new_items if item.type == "tool_call_output_item"]


class State(MessagesState):
    account: str


QUESTION = {"messages": [("user", "go")], "account": "a1"}


def graph_of(tool_node, *calls):
    asked = [{"name": name, "args": arguments, "id": f"call_{name}"} for name, arguments in calls]
    model = FakeMessagesListChatModel(responses=[AIMessage("", tool_calls=asked), AIMessage("done")])
    graph = StateGraph(State)
    graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
    graph.add_node("tools", tool_node)
    graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    return graph.compile(store=InMemoryStore())


def answers_in(state):
    return [message.content for message in state["messages"] if message.type == "tool"]
