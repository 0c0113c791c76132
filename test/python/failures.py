"""No body runs without the gateway's 201, and a tool that ran is never made to look as if it had not."""

import asyncio
import os
import re
import socket
from contextlib import asynccontextmanager, suppress
from unittest.mock import patch

from chain import COMPLETED, Case

from anchorlog import guard

ALLOWED = b'HTTP/1.1 201 Created\r\n\r\n{"action_id":"' + b"0" * 32 + b'"}\n'


def settings(**values):
    return patch.dict(os.environ, {f"ANCHORLOG_GATEWAY_{name.upper()}": value for name, value in values.items()})


@asynccontextmanager
async def stand_in(answer):
    """Stands in for the gateway. It is on the test's own loop, so a client that blocked would get nothing."""

    async def serve(reader, writer):
        with suppress(ConnectionError, asyncio.IncompleteReadError):
            head = await reader.readuntil(b"\r\n\r\n")
            await reader.readexactly(int(re.search(rb"Content-Length: (\d+)", head)[1]))
            writer.write(await answer(head, reader))
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0, backlog=500) as server:
        with settings(url=f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"):
            yield


def always(text):
    return lambda *_: asyncio.sleep(0, text)


class Failures(Case):
    async def test_without_settings(self):
        for missing in ({"url": ""}, {"token": " "}):
            with settings(**missing):
                await self.assert_all_refused("bad-settings")

    async def test_settings_that_could_leak_the_token_open_no_socket(self):
        port = os.environ["ANCHORLOG_GATEWAY_URL"].rpartition(":")[2]
        urls = ["http://gateway.invalid", "http://192.0.2.1", "http://127.0.0.1:99999", "http://[", "http://"]
        urls += [form % port for form in ("https://127.0.0.1:%s", "127.0.0.1:%s", "http://a@127.0.0.1:%s")]
        for values in [*({"url": url} for url in urls), {"token": "a\r\nX: b"}, {"token": "é"}]:
            with self.subTest(values), settings(**values), patch("socket.socket", side_effect=AssertionError):
                await self.assert_all_refused("bad-settings")

    async def test_settings_may_have_a_line_end_a_slash_or_localhost(self):
        url = os.environ["ANCHORLOG_GATEWAY_URL"].replace("127.0.0.1", "localhost")
        with settings(url=f"{url}/\r\n", token=os.environ["ANCHORLOG_GATEWAY_TOKEN"] + "\r\n"):
            guard(lambda: None)()
        self.assert_outcomes(COMPLETED)

    async def test_with_a_wrong_token(self):
        with settings(token="not-the-token"):
            await self.assert_all_refused("bad-token")

    async def test_with_wrong_options(self):
        await self.assert_all_refused("bad-request", on_failure="queue")
        await self.assert_all_refused("bad-options", consequence=object())
        await self.assert_all_refused("bad-options", resource=lambda given: given["missing"])
        await self.assert_all_refused("bad-options", resource=lambda given: None)
        await self.assert_all_refused("bad-options", requires_approval=lambda given: given["missing"])
        await self.assert_all_refused("approval-required", requires_approval=lambda given: None)

    async def test_without_a_gateway_even_a_degraded_tool_is_refused(self):
        degraded = {"mode": "degraded", "owner": "ops", "deadline_seconds": 60}
        with socket.socket() as unheard:
            unheard.bind(("127.0.0.1", 0))
            with settings(url=f"http://127.0.0.1:{unheard.getsockname()[1]}"):
                await self.assert_all_refused("unreachable", on_failure=degraded)

    async def test_with_a_gateway_that_never_answers(self):
        async with stand_in(lambda _, reader: reader.read()):
            await self.assert_all_refused("timeout", wait_seconds=0.05)

    async def test_with_odd_answers(self):
        async with stand_in(always(b"")):
            await self.assert_all_refused("unreachable")
        created, real = b"HTTP/1.1 201 Created\r\n\r\n", os.environ["ANCHORLOG_GATEWAY_URL"].encode()
        for answer in [
            ALLOWED.replace(b"201", b"200"),
            ALLOWED.replace(b"201", b"503"),
            ALLOWED.replace(b"00000", b"../.."),
            ALLOWED[:-5],
            b"HTTP/1.1 307 Temporary Redirect\r\nLocation: " + real + b"/v1/actions\r\n\r\n",
            b"SSH-2.0-other\r\n",
            *(created + body for body in (b"", b"[]", b"\xff", b'{"action_id":1}', b"[" * 50_000, b"a" * 200_000)),
        ]:
            with self.subTest(answer[:80]):
                async with stand_in(always(answer)):
                    await self.assert_all_refused("bad-answer")

    async def test_proxy_variables_are_not_used(self):
        real = os.environ["ANCHORLOG_GATEWAY_URL"]
        async with stand_in(always(b"HTTP/1.1 502 Bad Gateway\r\n\r\n")):
            names = ["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"]
            proxies = dict.fromkeys(names, os.environ["ANCHORLOG_GATEWAY_URL"]) | {"no_proxy": "", "NO_PROXY": ""}
            with settings(url=real), patch.dict(os.environ, proxies):
                for call in self.each_kind():
                    await call()
        self.assert_outcomes(*[COMPLETED] * 4)

    async def test_an_outcome_that_cannot_be_reported_is_only_logged(self):
        async with stand_in(lambda head, _: asyncio.sleep(0, b"" if b"/outcome" in head else ALLOWED)):
            with self.assertLogs("anchorlog", "WARNING") as logs:
                for call in self.each_kind():
                    await call()
                self.assertEqual(await asyncio.to_thread(guard(lambda: "result")), "result")
                with self.assertRaises(ZeroDivisionError):
                    await asyncio.to_thread(guard(lambda: 1 / 0))
        self.assertEqual((len(self.ran), len(logs.output)), (4, 6))
        self.assertNotIn(os.environ["ANCHORLOG_GATEWAY_TOKEN"], str(logs.output))

    async def test_more_calls_can_wait_at_once_than_a_pool_has_threads(self):
        waiting, everyone = [], asyncio.Event()

        async def answer_all_together(head, _):
            if b"/outcome" in head:
                return b"HTTP/1.1 204 No Content\r\n\r\n"
            waiting.append(head)
            if len(waiting) == 100:
                everyone.set()
            await everyone.wait()
            return ALLOWED

        async with stand_in(answer_all_together):
            coroutine = self.each_kind()[1]
            await asyncio.gather(*(coroutine() for _ in range(100)))
        self.assertEqual(len(self.ran), 100)

    async def test_a_tool_never_starts_after_its_task_was_cancelled(self):
        def cancel_after(turns):
            if turns > 0:
                asyncio.get_running_loop().call_soon(cancel_after, turns - 1)
            else:
                self.ran.append("cancelled")
                task.cancel()

        async def answer(head, reader):
            if b"/outcome" in head:
                return await reader.read()
            cancel_after(turns)
            return ALLOWED

        # One of these is the turn of the loop in which the answer arrives.
        for turns in range(6):
            async with stand_in(answer):
                task = asyncio.create_task(self.each_kind()[1]())
                with self.assertRaises(asyncio.CancelledError):
                    await task
            self.assertEqual(self.ran[-1], "cancelled", turns)
