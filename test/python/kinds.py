"""Each kind of function, and each way in which it can end."""

import asyncio
import contextlib
import functools
import inspect
import io
import os
import pickle
import sys
import typing
import warnings

from chain import ANN, COMPLETED, INTERRUPTED, Case, chain_text

import anchorlog
from anchorlog import guard


class Declined(Exception):
    code = "card_declined"


DECLINED = {"state": "failed", "reason": "threw", "error": {"name": "Declined", "code": "card_declined"}}


class Kinds(Case):
    async def test_each_kind_runs_once_and_completes(self):
        for call in self.each_kind():
            await call()
        self.assertEqual(self.ran, ["plain", "coroutine", "generator", "stream"])
        self.assertEqual([record["action"]["tool"] for record in self.requests()], self.ran)
        self.assert_outcomes(*[COMPLETED] * 4)

    def test_the_request_comes_before_the_body_and_holds_no_content(self):
        @guard(name="refund", consequence="transfer", verb="pay", resource=lambda given: f"account/{given['to']}")
        def pay(to, memo):
            self.assertEqual([record["event_type"] for record in self.records()], ["action.requested"])
            return "a private result"

        with anchorlog.context(task="t1", on_behalf_of=ANN), anchorlog.context(tool_call_id="call_1"):
            self.assertEqual(pay("bob", "a private memo"), "a private result")
        request, outcome = self.records()
        expected = {"tool": "refund", "consequence": "transfer", "verb": "pay", "resource": "account/bob"}
        self.assertLessEqual((expected | {"tool_call_id": "call_1"}).items(), request["action"].items())
        self.assertEqual((request["task_id"], request["on_behalf_of"]), ("t1", ANN))
        self.assertIn("result_digest", outcome["outcome"])
        self.assertNotIn("a private", chain_text())

    def test_a_function_keeps_its_kind_and_description(self):
        def plain(a: int, /, b: "list[str]" = (), *c: float, d: bool = True) -> str:
            """Does a thing."""

        async def coroutine(a: int) -> None: ...

        def generator(a: int):
            yield

        async def stream(a: int):
            yield

        kinds = [inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction]
        for function in (plain, coroutine, generator, stream):
            for describe in [*kinds, inspect.signature, inspect.getdoc, typing.get_type_hints]:
                self.assertEqual(describe(guard(function)), describe(function))
            self.assertEqual(guard(function).__name__, function.__name__)

    def test_an_annotation_may_name_what_does_not_exist(self):
        scope = {}
        annotation = "Later" if sys.version_info >= (3, 14) else "'Later'"
        exec(f"def early(a: {annotation}): return a", scope)
        self.assertEqual(guard(scope["early"])(1), 1)

    async def test_methods_are_named_with_their_class(self):
        class Bank:
            @guard(resource=lambda given: type(given["self"]).__name__)
            def delete(self, key):
                return self, key

            @classmethod
            @guard
            async def open(cls, key):
                return cls, key

            @staticmethod
            @guard
            def enrol(cls):
                return cls

        bank = Bank()
        self.assertEqual([bank.delete(1), await Bank.open(2), Bank.enrol("maths")], [(bank, 1), (Bank, 2), "maths"])
        actions = [record["action"] for record in self.requests()]
        self.assertEqual([action["tool"] for action in actions], ["Bank.delete", "Bank.open", "Bank.enrol"])
        self.assertEqual([action["argument_count"] for action in actions], [1, 1, 1])
        self.assertEqual(actions[0]["resource"], "Bank")

    def test_misuse_is_reported_when_the_function_is_defined(self):
        for wrong in (staticmethod(len), functools.partial(len), int, "refund"):
            self.assertRaisesRegex(TypeError, "guard takes a function", guard, wrong)
        self.assertRaisesRegex(TypeError, "names of parameters", guard(ignore=["bd"]), lambda db: 1)
        self.assertRaisesRegex(TypeError, "names of parameters", guard(ignore="db"), lambda **db: 1)
        self.assertRaisesRegex(ValueError, "wait_seconds", guard(wait_seconds=0), lambda: 1)

    async def test_an_exception_reaches_the_caller_and_is_recorded_without_its_message(self):
        error = Declined("a private message")

        def plain():
            raise error

        async def coroutine():
            raise error

        def generator():
            yield 1
            raise error

        async def stream():
            yield 1
            raise error

        self.assertRaises(Declined, guard(plain))
        self.assertRaises(Declined, list, guard(generator)())
        with self.assertRaises(Declined):
            await guard(coroutine)()
        with self.assertRaises(Declined) as caught:
            [item async for item in guard(stream)()]
        self.assertIs(caught.exception, error)
        self.assert_outcomes(*[DECLINED] * 4)
        self.assertNotIn("a private", chain_text())

    def test_a_generator_passes_on_what_is_sent_thrown_and_returned(self):
        @guard
        def echo():
            try:
                yield (yield "first")
            except Declined:
                yield "caught"
            return "last"

        generator = echo()
        self.assertEqual(self.records(), [])
        items = [next(generator), generator.send("sent"), generator.throw(Declined())]
        self.assertEqual(items, ["first", "sent", "caught"])
        self.assert_outcomes()
        self.assertRaisesRegex(StopIteration, "last", next, generator)
        self.assert_outcomes(COMPLETED)

    async def test_an_async_generator_passes_on_what_is_sent_and_thrown(self):
        @guard
        async def echo():
            try:
                yield (yield "first")
            except Declined:
                yield "caught"

        stream = echo()
        items = [await anext(stream), await stream.asend("sent"), await stream.athrow(Declined())]
        self.assertEqual(items, ["first", "sent", "caught"])
        self.assert_outcomes()
        self.assertEqual(await anext(stream, "ended"), "ended")
        self.assert_outcomes(COMPLETED)

    def test_a_dropped_generator_is_interrupted(self):
        @guard
        def generator():
            with contextlib.suppress(GeneratorExit):
                yield 1
            self.ran.append("cleaned up")

        next(generator())
        self.assertEqual(self.ran, ["cleaned up"])
        self.assert_outcomes(INTERRUPTED)

    def test_an_async_generator_is_interrupted_if_it_is_closed_dropped_or_outlives_its_loop(self):
        @guard
        async def stream():
            try:
                yield 1
            finally:
                await asyncio.sleep(0)
                self.ran.append("cleaned up")

        async def main():
            closed, kept = stream(), stream()
            await anext(closed)
            await closed.aclose()
            await anext(stream())
            for _ in range(10):
                await asyncio.sleep(0)
            await anext(kept)
            return kept

        with self.assertNoLogs("asyncio"):
            asyncio.run(main())
        self.assertEqual(self.ran, ["cleaned up"] * 3)
        self.assert_outcomes(*[INTERRUPTED] * 3)

    async def test_a_cancelled_task_is_interrupted(self):
        started = asyncio.Event()

        @guard
        async def slow():
            started.set()
            await asyncio.Event().wait()

        task = asyncio.create_task(slow())
        await started.wait()
        task.cancel()
        with self.assertRaises(asyncio.CancelledError):
            await task
        self.assert_outcomes(INTERRUPTED)

    async def test_a_tool_that_catches_its_cancellation_is_interrupted(self):
        async def stubborn():
            asyncio.current_task().cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await asyncio.sleep(60)

        @guard
        async def stream():
            yield await stubborn()

        @guard
        async def with_its_own_limit():
            with contextlib.suppress(asyncio.TimeoutError):
                await asyncio.wait_for(asyncio.sleep(60), 0.001)

        async def read_stream():
            return [item async for item in stream()]

        await with_its_own_limit()
        await asyncio.gather(guard(stubborn)(), read_stream())
        self.assert_outcomes(COMPLETED, *[INTERRUPTED if sys.version_info >= (3, 11) else COMPLETED] * 2)

    def test_keyboard_interrupt_and_exit_are_interrupted(self):
        @guard
        def stop(name):
            raise {"interrupt": KeyboardInterrupt, "exit": SystemExit}[name]

        self.assertRaises(KeyboardInterrupt, stop, "interrupt")
        self.assertRaises(SystemExit, stop, "exit")
        self.assert_outcomes(INTERRUPTED, INTERRUPTED)

    async def test_a_function_that_returns_unfinished_work_is_not_completed(self):
        await guard(lambda: asyncio.sleep(0))()
        list(guard(lambda: (item for item in "a"))())
        guard(contextlib.contextmanager(lambda: (yield)))()
        self.assert_outcomes(*[{"state": "failed", "reason": "returned-unfinished", "effect": "unknown"}] * 3)

    def test_an_iterator_or_a_stream_is_unfinished(self):
        class Steps:
            async def __anext__(self): ...

        class Pages:
            def __aiter__(self): ...

        class Stream(Steps, Pages): ...

        class Cursor:
            def __next__(self): ...

        reading, writing = os.pipe()
        with open(reading) as pipe, open(writing):
            results = [map(self.ran.append, [1]), filter(None, []), iter(int, 1), Steps(), Pages(), Stream(), Cursor()]
            for result in [*results, pipe]:
                self.assertIs(guard(ignore=["it"], failed=self.ran.append)(lambda it: it)(result), result)
        self.assertEqual(self.ran, [])
        self.assert_outcomes(*[{"state": "failed", "reason": "returned-unfinished", "effect": "unknown"}] * 8)

    def test_an_iterator_over_finished_work_is_a_result(self):
        with open(__file__) as file:
            for result in (file, io.BytesIO(b"a"), io.StringIO("a"), iter([1]), iter({1: 2}.items())):
                self.assertTrue(list(guard(ignore=["it"])(lambda it: it)(result)))
        self.assert_outcomes(*[COMPLETED] * 5)

    async def test_failed_judges_a_result(self):
        judged = guard(failed=lambda result: result["status"] != "ok")

        async def coroutine(result):
            return result

        def generator(result):
            yield
            return result

        async def stream():
            yield

        for result in ({"status": "ok"}, {"status": "declined"}, {"error": "declined"}):
            self.assertIs(judged(lambda result: result)(result), result)
            self.assertIs(await judged(coroutine)(result), result)
            list(judged(generator)(result))
        guard(failed=lambda result: coroutine(False))(lambda: 1)()
        guard(failed=bool)(lambda: object())()
        failed = {"state": "failed", "effect": None}
        unjudged = {"state": "failed", "reason": "result-unjudged", "effect": "unknown"}
        self.assert_outcomes(*[COMPLETED] * 3, *[failed] * 3, *[unjudged] * 4, failed)
        self.assertIn("result_digest", self.records("action.failed")[0]["outcome"])
        self.assertRaisesRegex(TypeError, "no result", judged, stream)
        for wrong in (True, coroutine):
            self.assertRaisesRegex(TypeError, "not async", guard(failed=wrong), generator)

    def test_the_refusal_of_an_inner_call_does_not_say_that_the_outer_never_ran(self):
        inner = guard(requires_approval=True)(lambda: None)
        with self.assertRaisesRegex(RuntimeError, "ran, and a call that it made was refused") as caught:
            guard(lambda: inner())()
        self.assertEqual(pickle.loads(pickle.dumps(caught.exception.__cause__)).code, "approval-required")

    def test_a_forked_child_that_returns_does_not_end_the_action(self):
        @guard
        def forks():
            if (child := os.fork()) == 0:
                return
            os.waitpid(child, 0)
            raise Declined

        parent = os.getpid()
        try:
            # Python warns of any fork in a process that has threads.
            with warnings.catch_warnings(), self.assertRaises(Declined):
                warnings.simplefilter("ignore", DeprecationWarning)
                forks()
        finally:
            if os.getpid() != parent:
                os._exit(0)
        self.assert_outcomes(DECLINED)

    async def test_many_calls_run_at_once(self):
        everyone = asyncio.Event()

        @guard
        async def meet(number):
            self.ran.append(number)
            if len(self.ran) == 100:
                everyone.set()
            await everyone.wait()

        await asyncio.wait_for(asyncio.gather(*map(meet, range(100))), 60)
        self.assert_outcomes(*[COMPLETED] * 100)
