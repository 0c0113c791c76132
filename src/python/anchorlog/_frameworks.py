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


def reports_error(result: Any) -> bool:
    """Whether a LangGraph tool answered with an error. Messages before its last may be history that it passes on."""
    answers = _tool_messages(result)
    return bool(answers) and answers[-1].status == "error"


def _tool_messages(result: Any) -> list[Any]:
    """A tool may return a message, a `Command` whose update holds messages, or a list of those."""
    parts, found = _as_list(result), []
    commands = _kinds_named("langgraph.Command", parts)
    for part in parts:
        if type(part) in commands:
            update = getattr(part.update, "__dict__", part.update)
            fields = update.values() if isinstance(update, dict) else [update]
            found += [item for field in fields for item in _as_list(field)]
        else:
            found.append(part)
    kinds = _kinds_named("langchain_core.ToolMessage", found)
    return [item for item in found if type(item) in kinds]


def _kinds_named(name: str, values: Iterable[object]) -> set[type]:
    return {kind for kind in set(map(type, values)) if name in class_names(kind)}


def _as_list(value: Any) -> Iterable[Any]:
    return value if isinstance(value, list | tuple) else [value]


def _mentions(annotation: object, name: str) -> bool:
    if typing.get_origin(annotation) in (Annotated, typing.Union, types.UnionType):
        return any(_mentions(part, name) for part in typing.get_args(annotation))
    return name in class_names(annotation if isinstance(annotation, type) else type(annotation))
