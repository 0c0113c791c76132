"""Reads what the gateway has recorded."""

import asyncio
import json
import os
import time
import unittest
from contextlib import contextmanager
from pathlib import Path

import anchorlog

ANN = {"type": "human", "id": "ann"}
COMPLETED = {"state": "completed"}
INTERRUPTED = {"state": "failed", "reason": "interrupted", "effect": "unknown"}


def chain_text():
    path = Path(os.environ["CHAIN_FILE"])
    return path.read_text("utf-8") if path.exists() else ""


class Case(unittest.IsolatedAsyncioTestCase):
    def setUp(self):
        self.start = chain_text().count("\n")
        self.ran = []

    async def asyncSetUp(self):
        # In debug mode, asyncio warns of slow steps, which depend on the machine's load.
        asyncio.get_running_loop().set_debug(False)

    def records(self, *types):
        """The records that this test has added, or only those of the given types."""
        records = map(json.loads, chain_text().split("\n")[self.start : -1])
        return [record for record in records if not types or record["event_type"] in types]

    def requests(self):
        return self.records("action.requested")

    def assert_outcomes(self, *expected):
        """Waits for the outcomes, since the gateway records `interrupted` after the caller has gone on."""
        deadline = time.monotonic() + 60
        while len(ended := self.records("action.completed", "action.failed")) < len(expected):
            self.assertLess(time.monotonic(), deadline, "gave up waiting for an outcome")
            time.sleep(0.01)
        self.assertEqual(len(ended), len(expected))
        for record, fields in zip(ended, expected, strict=True):
            self.assertEqual({name: record["outcome"].get(name) for name in fields}, fields)

    @contextmanager
    def refused(self, code):
        ran = list(self.ran)
        with self.assertRaises(anchorlog.Refused) as caught:
            yield caught
        self.assertEqual(caught.exception.code, code, caught.exception)
        self.assertEqual(self.ran, ran)

    def each_kind(self, **options):
        """For each kind of function, an async function that calls a guarded one to its end."""

        @anchorlog.guard(**options)
        def plain():
            self.ran.append("plain")

        @anchorlog.guard(**options)
        async def coroutine():
            self.ran.append("coroutine")

        @anchorlog.guard(**options)
        def generator():
            yield self.ran.append("generator")

        @anchorlog.guard(**options)
        async def stream():
            yield self.ran.append("stream")

        async def read_stream():
            return [item async for item in stream()]

        return [lambda: asyncio.to_thread(plain), coroutine, lambda: asyncio.to_thread(list, generator()), read_stream]

    async def assert_all_refused(self, code, **options):
        for call in self.each_kind(**options):
            with self.refused(code):
                await call()
