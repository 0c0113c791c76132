"""Recognises what agent frameworks pass to a tool. It goes by the names of classes, so it imports none of them."""

import sys
import types
import typing
from collections.abc import Iterable
from typing import Annotated, Any

# A framework's handles on its own run. They hold clients and callbacks, and say nothing of what the model asked for.
_HANDLES = {
    "agents.RunContextWrapper",
    "langchain_core.BaseCallbackManager",
    "langgraph.BaseStore",
    "langgraph.Runtime",
    "langgraph.ToolRuntime",
}


def class_names(kind: type) -> set[str]:
    """A class and its bases, each as `package.Name`, which stays the same when a class moves within its package."""
    return {f"{base.__module__.partition('.')[0]}.{base.__name__}" for base in kind.__mro__}


def is_handle(value: object, annotation: object) -> bool:
    # A RunnableConfig is a plain dict, so only the annotation tells.
    return bool(_HANDLES & class_names(type(value))) or _mentions(annotation, "langchain_core.RunnableConfig")


def is_call_id(annotation: object) -> bool:
    return _mentions(annotation, "langchain_core.InjectedToolCallId")


def find_call_id(handles: Iterable[object]) -> object:
    for handle in handles:
        if call_id := getattr(handle, "tool_call_id", None):
            return call_id
    # LangGraph also names the call in the config of the running tool, so a tool needs no parameter for it.
    variable = getattr(sys.modules.get("langchain_core.runnables.config"), "var_child_runnable_config", None)
    config: dict[str, Any] = (variable and variable.get()) or {}
    return (config.get("metadata") or {}).get("lc_tool_call_id")


def _mentions(annotation: object, name: str) -> bool:
    if typing.get_origin(annotation) in (Annotated, typing.Union, types.UnionType):
        return any(_mentions(part, name) for part in typing.get_args(annotation))
    return name in class_names(annotation if isinstance(annotation, type) else type(annotation))
