"""Says how a call ended. What is not understood is never `completed`."""

import inspect
import io
import os
import re
import stat
from collections import deque
from collections.abc import AsyncIterable, Awaitable, Callable
from concurrent.futures import Future
from contextlib import AsyncContextDecorator, ContextDecorator, suppress
from typing import Any

from ._encoding import MAX_BYTES, Encoder, to_json
from ._frameworks import reports_error

# A function that returns one of these, or an iterator, has work still to do, which may yet fail.
_UNFINISHED = (Awaitable, AsyncIterable, Future, ContextDecorator, AsyncContextDecorator)

_COLLECTIONS: tuple[Any, ...] = ([], (), "", "é", b"", range(0), deque(), {}, {}.values(), {}.items())
# These iterators only hand out what is already in memory.
_WHOLE = {io.BytesIO, io.StringIO, type(iter(set[object]())), type(reversed([]))}
_WHOLE |= {type(iter(collection)) for collection in _COLLECTIONS}
_FILES = (io.FileIO, io.BufferedReader, io.BufferedWriter, io.BufferedRandom, io.TextIOWrapper)


def outcome_of_result(result: object, failed: Callable[[Any], object] | None, is_generator: bool) -> bytes:
    try:
        if _is_unfinished(result):
            return to_json({"state": "unknown", "reason": "returned-unfinished"})
        state = "failed" if reports_error(result) or (failed is not None and _ask(failed, result)) else "completed"
    except Exception:
        return to_json({"state": "unknown", "reason": "result-unjudged"})
    # A generator's work is in its items, which a digest of None would seem to cover.
    if not (is_generator and result is None):
        # A result that cannot be recorded gets no digest, but how the call ended is still known.
        with suppress(Exception):
            outcome = to_json({"state": state, "result": Encoder().encode(result)})
            if len(outcome) <= MAX_BYTES:
                return outcome
    return to_json({"state": state})


def _is_unfinished(result: Any) -> bool:
    kind = type(result)
    if kind in _FILES:
        # The same classes read from pipes and sockets, whose other end is still at work.
        with suppress(OSError, ValueError):
            return not (result.closed or stat.S_ISREG(os.fstat(result.fileno()).st_mode))
    # Only the class's own bases are searched, since `hasattr` would also find the methods of a metaclass.
    is_iterator = any("__next__" in vars(base) or "__anext__" in vars(base) for base in kind.__mro__)
    return kind not in _WHOLE and (is_iterator or issubclass(kind, _UNFINISHED))


def _ask(failed: Callable[[Any], object], result: object) -> bool:
    answer = failed(result)
    if inspect.iscoroutine(answer):
        answer.close()
    if inspect.isawaitable(answer):
        raise TypeError("failed gave no answer")
    return bool(answer)


def outcome_of_error(error: Exception) -> bytes:
    """A message may hold content, so only the exception's class and its `code` are sent, if each is one word."""
    words = {"name": type(error).__name__}
    with suppress(Exception):
        if isinstance(code := getattr(error, "code", None), str):
            words["code"] = code
    sent = {field: word for field, word in words.items() if re.fullmatch(r"[\w.-]{1,64}", word, re.ASCII)}
    return to_json({"state": "failed", "error": sent})
