"""What a caller can say about a tool and about a call. The gateway checks the values."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict

Arguments = Mapping[str, Any]


class Party(TypedDict):
    type: str
    id: str


class FailClosed(TypedDict):
    mode: Literal["fail-closed"]


class Queue(TypedDict):
    mode: Literal["queue"]
    lease_seconds: float


class Degraded(TypedDict):
    mode: Literal["degraded"]
    owner: str
    deadline_seconds: float


@dataclass(frozen=True)
class ToolOptions:
    name: str | None
    consequence: str | None
    verb: str | None
    resource: str | Callable[[Arguments], str] | None
    requires_approval: bool | Callable[[Arguments], bool]
    failed: Callable[[Any], object] | None
    on_failure: FailClosed | Queue | Degraded | None
    ignore: Collection[str]
    wait_seconds: float


@dataclass(frozen=True)
class CallOptions:
    task: str | None = None
    on_behalf_of: Party | None = None
    tool_call_id: str | None = None
    approvals: Mapping[str, str] = field(default_factory=dict)


_current: ContextVar[CallOptions] = ContextVar("anchorlog")


def call_options() -> CallOptions:
    return _current.get(CallOptions())


@contextmanager
def context(
    *,
    task: str | None = None,
    on_behalf_of: Party | None = None,
    tool_call_id: str | None = None,
    approvals: Mapping[str, str] | None = None,
) -> Iterator[None]:
    """Applies to the guarded calls that start in the block, and in the asyncio tasks that it starts. Blocks may nest.

    Args:
        task: The ID of the work that the calls belong to.
        on_behalf_of: Whom the calls are made for.
        tool_call_id: The model's ID for the call, if no framework supplies it.
        approvals: The IDs of approvals, by the name of the tool that is to present each. Where functions share a
            name, use the module's name too, as in `crm.delete`.
    """
    outer = call_options()
    token = _current.set(
        CallOptions(
            outer.task if task is None else task,
            outer.on_behalf_of if on_behalf_of is None else on_behalf_of,
            outer.tool_call_id if tool_call_id is None else tool_call_id,
            {**outer.approvals, **(approvals or {})},
        )
    )
    try:
        yield
    finally:
        _current.reset(token)
