"""The decorator. Each kind of function gets a wrapper of the same kind, since frameworks decide by the kind."""

import functools
import inspect
import sys
from collections.abc import AsyncGenerator, Awaitable, Callable, Collection, Generator
from contextlib import aclosing, closing
from datetime import datetime
from typing import Any, TypeVar, cast, overload

from ._action import REPORT_SECONDS, Action, to_body
from ._http import Blocking, NonBlocking, Settings, id_in, run_blocking
from ._options import Arguments, Degraded, FailClosed, Party, Queue, ToolOptions
from ._tool import Tool

Function = Callable[..., Any]
F = TypeVar("F", bound=Function)

_TOOL = "_anchorlog_tool"


@overload
def guard(function: F, /) -> F: ...
@overload
def guard(
    *,
    name: str | None = None,
    consequence: str | None = None,
    verb: str | None = None,
    resource: str | Callable[[Arguments], str] | None = None,
    requires_approval: bool | Callable[[Arguments], bool] = False,
    failed: Callable[[Any], object] | None = None,
    on_failure: FailClosed | Queue | Degraded | None = None,
    ignore: Collection[str] = (),
    wait_seconds: float = 60,
) -> Callable[[F], F]: ...
def guard(
    function: Function | None = None,
    /,
    *,
    name: str | None = None,
    consequence: str | None = None,
    verb: str | None = None,
    resource: str | Callable[[Arguments], str] | None = None,
    requires_approval: bool | Callable[[Arguments], bool] = False,
    failed: Callable[[Any], object] | None = None,
    on_failure: FailClosed | Queue | Degraded | None = None,
    ignore: Collection[str] = (),
    wait_seconds: float = 60,
) -> Function:
    """Makes a function ask the gateway before each call, and report the outcome. Put it below other decorators.

    A call that the gateway does not allow raises `Refused`. A generator asks when its first item is wanted. Arguments
    are digested, except for `self`, `cls` and a framework's context. The gateway's config wins over these options.

    Args:
        name: The tool's name in the records and in the gateway's config. Default: `function`, or `Class.method`.
        consequence: The class of its effect, such as read, write or transfer. Default: unclassified.
        verb: What it does. Default: its name.
        resource: What it acts on, which is recorded in the clear. A function gets a dict of all the arguments.
            Default: `tool/` and its name.
        requires_approval: Whether a call needs an approval. A function gets the same dict.
        failed: Says whether a result is a failure, for a tool that reports one without raising. It must not be async.
            For a generator it gets the return value, and an async generator cannot have one.
        on_failure: What the gateway does without a receipt. Without a gateway, every policy refuses.
            `{"mode": "fail-closed"}`, the default, refuses.
            `{"mode": "queue", "lease_seconds": 30}` waits that long for a receipt, up to a day.
            `{"mode": "degraded", "owner": "ops", "deadline_seconds": 3600}` runs, and records who must reconcile.
        ignore: The names of arguments to leave out of the digest, such as a database connection.
        wait_seconds: How long to wait for the gateway's answer, on top of a lease in `on_failure`. At most a day.

    Settings:
        Each call reads ANCHORLOG_GATEWAY_URL and ANCHORLOG_GATEWAY_TOKEN, which `anchorlog gateway` prints. The URL
        must be http:// and a loopback address or localhost. No proxy is used.

    Time-outs:
        The gateway waits 5 s for a receipt, unless its config sets `receipt_timeout_seconds`. The function itself has
        no time limit. Reporting its outcome may take 10 s. If that fails, the logger `anchorlog` gets a warning, and
        the caller still gets the result.

    Outcomes:
        A call has failed if it raises, if `failed` says so, or if it answers with a LangChain `ToolMessage` whose
        status is "error". It is recorded as failed with an unknown effect for these reasons:

        - `interrupted`: it was cancelled, its generator was dropped, or its process ended.
        - `result-unjudged`: `failed` raised. The caller still gets the result, which is not digested.
        - `returned-unfinished`: it returned an awaitable, a future, a `contextmanager`, an async iterable or an
          iterator, such as a `map`, a cursor or an SDK's stream. Use `list` or `yield from` in the function instead.
          A regular file, a `BytesIO`, a `StringIO` and `iter` of a list, tuple, set or dict count as results.

    Functions with the same name:
        The records name the function in `evidence_refs`, as in `function:crm.delete`, and an approval fits only that
        function. A script has the name that importing it would give. Closures of one `def`, lambdas of one scope, and
        scripts of one name outside any package are not told apart, so give each its own `name` or `resource`.

    Limits:
        A request may take 16 MiB as JSON, its arguments may nest 48 deep, and a name or a resource may have 1,000
        characters. A result past these limits, or of a class that cannot be digested, is returned but gets no digest.
        A generator's items are neither digested nor kept. A gateway holds 4,096 calls at once, and queues 100.
    """
    options = ToolOptions(
        name, consequence, verb, resource, requires_approval, failed, on_failure, ignore, wait_seconds
    )

    def decorate(function: Function) -> Function:
        tool = Tool(function, options)
        if inspect.isasyncgenfunction(function):
            wrapper = _async_generator(tool, function)
        elif inspect.isgeneratorfunction(function):
            wrapper = _generator(tool, function)
        elif inspect.iscoroutinefunction(function):
            wrapper = _coroutine(tool, function)
        else:
            wrapper = _plain(tool, function)
        setattr(functools.update_wrapper(wrapper, function), _TOOL, tool)
        return wrapper

    return decorate if function is None else decorate(function)


def approve(function: Function, arguments: Arguments, /, *, by: Party, expires_at: datetime | None = None) -> str:
    """Records a person's consent to one call, and returns the ID to give to `context(approvals=...)`. It blocks.

    The call must be of the same function, with the same arguments, and the same `on_behalf_of` and any `task` from
    `context`. The gateway takes your word for who approved, so keep this out of the agent's reach.
    """
    if not hasattr(function, _TOOL):
        raise TypeError("approve takes the function that guard returned")
    tool = cast(Tool, getattr(function, _TOOL))
    if tool.is_method and tool.options.resource is None:
        raise TypeError(f"give {tool.name} a resource: self is not digested, so its approval would fit every instance")
    receiver = (function.__self__,) if inspect.ismethod(function) else ()
    message = tool.describe(tool.bind_named(receiver, arguments))
    message |= {"by": by, "expires_at": expires_at and expires_at.astimezone().isoformat()}
    with closing(Blocking(Settings())) as connection:
        answer = run_blocking(connection.post("/v1/approvals", to_body(message), 201, REPORT_SECONDS))
    return id_in(answer, "approval_id")


def _plain(tool: Tool, function: Function) -> Function:
    def guarded(*args: Any, **kwargs: Any) -> Any:
        with closing(Action(tool, tool.bind(args, kwargs), Blocking)) as action:
            run_blocking(action.begin())
            try:
                result = function(*args, **kwargs)
            except Exception as error:
                run_blocking(action.raised(error))
                raise
            run_blocking(action.returned(result))
            return result

    return guarded


def _coroutine(tool: Tool, function: Function) -> Function:
    async def guarded(*args: Any, **kwargs: Any) -> Any:
        with closing(Action(tool, tool.bind(args, kwargs), NonBlocking)) as action:
            await action.begin()
            try:
                with action.noting_cancellation():
                    result = await function(*args, **kwargs)
            except Exception as error:
                await action.raised(error)
                raise
            await action.returned(result)
            return result

    return guarded


def _generator(tool: Tool, function: Function) -> Function:
    def guarded(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        with closing(Action(tool, tool.bind(args, kwargs), Blocking)) as action:
            run_blocking(action.begin())
            try:
                result = yield from function(*args, **kwargs)
            except Exception as error:
                run_blocking(action.raised(error))
                raise
            run_blocking(action.returned(result, is_generator=True))
            return result

    return guarded


def _async_generator(tool: Tool, function: Function) -> Function:
    async def guarded(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        with closing(Action(tool, tool.bind(args, kwargs), NonBlocking)) as action:
            await action.begin()
            try:
                # An async generator has no `yield from`, so this passes on what the consumer sends or throws.
                async with aclosing(function(*args, **kwargs)) as stream:
                    step = _first_step(stream)
                    while True:
                        try:
                            with action.noting_cancellation():
                                item = await step
                        except StopAsyncIteration:
                            break
                        try:
                            step = stream.asend((yield item))
                        except GeneratorExit:
                            raise
                        except BaseException as thrown:
                            step = stream.athrow(thrown)
            except Exception as error:
                await action.raised(error)
                raise
            await action.returned(None, is_generator=True)

    return guarded


def _first_step(stream: AsyncGenerator[Any, Any]) -> Awaitable[Any]:
    """Hides a stream from the event loop, which would otherwise close it at the same time as its wrapper does."""
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(firstiter=None, finalizer=lambda _: None)
    try:
        return stream.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)
