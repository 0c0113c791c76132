"""One request to the gateway, on a socket of its own.

The standard library has no HTTP client for asyncio, and threads would limit how many calls can wait at once. A plain
socket also follows no redirect and uses no proxy, so the token goes only to the gateway. Requests are HTTP/1.0, whose
answers are never chunked.

The code is written once, as coroutines. With a `Blocking` connection they never suspend, and `run_blocking` runs them.
"""

import asyncio
import ipaddress
import json
import os
import re
import socket
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar
from urllib.parse import urlsplit

from ._encoding import MAX_BYTES
from ._errors import Refused

_MAX_ANSWER_BYTES = 64 * 1024

T = TypeVar("T")

_sockets: set[socket.socket] = set()
_sockets_lock = threading.RLock()


def _close_inherited_sockets() -> None:
    # A child that kept an action's socket open would hide its parent's death from the gateway.
    while _sockets:
        _sockets.pop().close()
    _sockets_lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_sockets_lock.acquire, after_in_parent=_sockets_lock.release, after_in_child=_close_inherited_sockets
    )


class Settings:
    """Where the gateway is, from the environment."""

    def __init__(self) -> None:
        url = os.environ.get("ANCHORLOG_GATEWAY_URL", "").strip()
        self.token = os.environ.get("ANCHORLOG_GATEWAY_TOKEN", "").strip()
        if not url or not self.token:
            raise Refused(
                "bad-settings", "set ANCHORLOG_GATEWAY_URL and ANCHORLOG_GATEWAY_TOKEN, as `anchorlog gateway` prints"
            )
        if not re.fullmatch("[!-~]+", self.token):
            raise Refused("bad-settings", "ANCHORLOG_GATEWAY_TOKEN must be ASCII, with no space")
        with suppress(ValueError):
            parts = urlsplit(url)
            self.authority, self.port = parts.netloc, 80 if parts.port is None else parts.port
            self.hosts = ["127.0.0.1", "::1"] if parts.hostname == "localhost" else [parts.hostname or ""]
            # The token travels in the clear, so it must stay on this machine.
            if re.fullmatch(r"http://[\w.:\[\]]+/?", url, re.ASCII) and ipaddress.ip_address(self.hosts[0]).is_loopback:
                return
        raise Refused("bad-settings", "ANCHORLOG_GATEWAY_URL must be a loopback address, such as http://127.0.0.1:8472")


class Connection(ABC):
    """Stays open after its answer, until `close`."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._socket: socket.socket | None = None

    async def post(self, path: str, body: bytes, status: int, seconds: float) -> dict[str, Any]:
        """Returns the JSON of an answer that has the given status. Anything else raises `Refused`."""
        if len(body) > MAX_BYTES:
            raise Refused("too-large", f"the request is longer than {MAX_BYTES} bytes")
        head = (
            f"POST {path} HTTP/1.0\r\nHost: {self._settings.authority}\r\n"
            f"Authorization: Bearer {self._settings.token}\r\n"
            f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
        )
        try:
            with self._time_limit(seconds):
                answer = await self._exchange(head.encode() + body)
        except TimeoutError:
            raise Refused("timeout", f"the gateway did not answer in {seconds:g} s") from None
        except OSError as error:
            raise Refused("unreachable", f"no gateway answers at {self._settings.authority}: {error}") from None
        return _parse(answer, status)

    def close(self) -> None:
        if self._socket:
            # This ends the connection even if a child that C code forked still has the socket.
            self._shut_down()
            self._socket.close()
            _sockets.discard(self._socket)

    def _shut_down(self) -> None:
        if self._socket:
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)

    async def _exchange(self, request: bytes) -> bytes:
        *others, last = self._settings.hosts
        for host in others:
            with suppress(ConnectionRefusedError):
                return await self._exchange_with(host, request)
            self.close()
        return await self._exchange_with(last, request)

    async def _exchange_with(self, host: str, request: bytes) -> bytes:
        with _sockets_lock:
            self._socket = sock = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
            _sockets.add(sock)
        await self._connect(sock, (host, self._settings.port))
        # The gateway may refuse a long request before it has read all of it. Its answer then says why.
        with suppress(BrokenPipeError, ConnectionResetError):
            await self._send(sock, request)
        answer = b""
        # An answer ends with its connection, except that a held one ends with its first line.
        while not answer.partition(b"\r\n\r\n")[2].endswith(b"\n") and len(answer) <= _MAX_ANSWER_BYTES:
            if not (chunk := await self._receive(sock)):
                break
            answer += chunk
        if not answer:
            raise ConnectionError("the connection was closed")
        return answer

    @abstractmethod
    @contextmanager
    def _time_limit(self, seconds: float) -> Iterator[None]: ...

    @abstractmethod
    async def _connect(self, sock: socket.socket, address: tuple[str, int]) -> None: ...

    @abstractmethod
    async def _send(self, sock: socket.socket, data: bytes) -> None: ...

    @abstractmethod
    async def _receive(self, sock: socket.socket) -> bytes: ...


class Blocking(Connection):
    @contextmanager
    def _time_limit(self, seconds: float) -> Iterator[None]:
        self._deadline = time.monotonic() + seconds
        yield

    def _limited(self, sock: socket.socket) -> socket.socket:
        if (seconds := self._deadline - time.monotonic()) <= 0:
            raise TimeoutError
        sock.settimeout(seconds)
        return sock

    async def _connect(self, sock: socket.socket, address: tuple[str, int]) -> None:
        self._limited(sock).connect(address)

    async def _send(self, sock: socket.socket, data: bytes) -> None:
        self._limited(sock).sendall(data)

    async def _receive(self, sock: socket.socket) -> bytes:
        return self._limited(sock).recv(_MAX_ANSWER_BYTES)


class NonBlocking(Connection):
    @contextmanager
    def _time_limit(self, seconds: float) -> Iterator[None]:
        # Before Python 3.12, `asyncio.wait_for` can lose a cancellation, and the tool of a cancelled task would run.
        is_over = False

        def expire() -> None:
            nonlocal is_over
            is_over = True
            self._shut_down()

        timer = asyncio.get_running_loop().call_later(seconds, expire)
        try:
            yield
        except OSError:
            if not is_over:
                raise
        finally:
            timer.cancel()
        if is_over:
            raise TimeoutError

    async def _connect(self, sock: socket.socket, address: tuple[str, int]) -> None:
        sock.setblocking(False)
        await asyncio.get_running_loop().sock_connect(sock, address)

    async def _send(self, sock: socket.socket, data: bytes) -> None:
        await asyncio.get_running_loop().sock_sendall(sock, data)

    async def _receive(self, sock: socket.socket) -> bytes:
        return await asyncio.get_running_loop().sock_recv(sock, _MAX_ANSWER_BYTES)


def run_blocking(coroutine: Coroutine[Any, Any, T]) -> T:
    try:
        coroutine.send(None)
    except StopIteration as stop:
        result: T = stop.value
        return result
    raise AssertionError("a blocking connection never suspends")


def _parse(answer: bytes, expected: int) -> dict[str, Any]:
    head, _, body = answer.partition(b"\r\n\r\n")
    if match := re.match(rb"HTTP/1\.[01] (\d{3}) ", head):
        status = int(match[1])
        with suppress(ValueError, RecursionError):
            match json.loads(body or b"{}"):
                case dict(fields) if status == expected:
                    return fields
                case {"code": str(code), "detail": str(detail)} if status >= 400:
                    raise Refused(code, detail)
    raise Refused("bad-answer", "the answer is not that of an anchorlog gateway")


def id_in(answer: dict[str, Any], field: str) -> str:
    match answer.get(field):
        case str(found) if re.fullmatch("[0-9a-f]{32}", found):
            return found
    raise Refused("bad-answer", f"the answer has no {field}, so it is not that of an anchorlog gateway")
