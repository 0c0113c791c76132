"""What is digested. An approval fits only a call with the same digest, so it shows what the gateway tells apart."""

import asyncio
import enum
import json
import os
from collections import OrderedDict, namedtuple
from contextlib import closing
from copy import deepcopy
from dataclasses import InitVar, dataclass, field
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from fractions import Fraction
from http.client import HTTPConnection
from ipaddress import ip_address
from pathlib import Path
from uuid import UUID

import pydantic
from chain import ANN, COMPLETED, Case

from anchorlog import approve, context, guard

Colour = enum.Enum("Colour", {"RED": "red", "BLUE": "blue"}, type=str)
Mode = enum.IntFlag("Mode", ["READ", "WRITE", "RUN"])
Point = namedtuple("Point", "x y")


class Text(str):
    pass


def noted(text, note):
    value = Text(text)
    value.note = note
    return value


@dataclass
class Payment:
    to: str
    memo: str = field(default="", repr=False, compare=False)
    cents: InitVar[int] = 0

    def __post_init__(self, cents):
        self.amount = cents


@dataclass(slots=True)
class Slotted:
    to: str


class Update(pydantic.BaseModel, extra="allow"):
    name: str | None = None
    hidden: int = pydantic.Field(0, exclude=True)
    key: pydantic.SecretStr | None = None
    link: pydantic.HttpUrl | None = None


def nested(depth):
    return [nested(depth - 1)] if depth else 0


NOON = datetime(2030, 1, 1, 12)
# Within each group, some serialiser would write two of the values alike.
LOOKALIKES = [
    [1, True, "1", Decimal(1), Decimal("1.0"), Fraction(1), 1 + 0j, Mode.READ],
    [2**64, 2**64 + 1, str(2**64), 10**5000, 10**5000 + 1],
    [None, float("nan"), float("inf"), float("-inf"), "nan", {"$python": "float", "value": "nan"}],
    ["\ud800", "\ud801", "\ufffd", "?", "\ud83d\ude00", "😀", {"\ud800": 1}, {"\ud801": 1}],
    [b"a", bytearray(b"a"), "a", "YQ==", b"\xfe", b"\xff", Text("a"), noted("a", 1), noted("a", 2), Path("a")],
    [[1, 2], (1, 2), {1, 2}, frozenset({1, 2}), Point(1, 2), range(1, 3)],
    [{1: 0}, {"1": 0}, {None: 0}, {"null": 0}, {}, {"a": None}, {"__proto__": 1}, {"__proto__": 2}],
    [OrderedDict(a=1, b=2), OrderedDict(b=2, a=1), {"a": 1, "b": 2}],
    [Colour.RED, Colour.BLUE, "red", "RED", Mode.READ | Mode.WRITE, Mode.READ | Mode.RUN],
    [NOON, NOON.isoformat(), NOON.replace(tzinfo=timezone.utc), NOON.replace(fold=1), NOON.replace(microsecond=1)],
    [date(2030, 1, 1), time(12), timedelta(1), timedelta(1, microseconds=1)],
    [UUID(int=1), str(UUID(int=1)), UUID(int=2), ip_address("::1"), "::1"],
    [Payment("a"), Payment("a", "memo"), Payment("a", cents=1), Slotted("a"), Slotted("b"), {"to": "a"}],
    [Update(), Update(name=None), Update(hidden=1), Update(hidden=2), Update(more=1), Update(more=2)],
    [Update(key="a"), Update(key="b"), Update(link="http://a.invalid"), Update(link="http://b.invalid")],
    [nested(47), nested(46)],
]


class Arguments(Case):
    def setUp(self):
        super().setUp()

        @guard(requires_approval=True)
        def act(value, /, mode="fast", **more):
            self.ran.append(value)

        self.act = act

    def approved(self, **arguments):
        return context(approvals={"act": approve(self.act, arguments, by=ANN)})

    def test_values_that_differ_get_different_digests(self):
        for group, values in enumerate(LOOKALIKES):
            for at, value in enumerate(values):
                with self.subTest(group=group, at=at), self.approved(value=value):
                    for other in values[at + 1 :]:
                        with self.refused("approval-mismatch"):
                            self.act(other)
                    self.act(deepcopy(value))

    def test_equal_calls_get_the_same_digest(self):
        self.assertNotEqual(list({0, 8}), list({8, 0}))
        with self.approved(value=[{0, 8}, {1: 1, 2: 2}, 2.0], b=2, a=1):
            self.act([{8, 0}, {2: 2, 1: 1}, 2], "fast", a=1, b=2)

    def test_defaults_and_further_arguments_are_digested(self):
        with self.approved(value=1):
            for more in ({"mode": "slow"}, {"other": 1}):
                with self.refused("approval-mismatch"):
                    self.act(1, **more)
            with self.refused("bad-parameters"):
                self.act(1, value=2)

    def test_plain_json_is_digested_as_any_other_client_sends_it(self):
        value = {"é": [2**70, 0.1, None]}
        body = json.dumps({"tool": "act", "parameters": {"value": value, "mode": "fast"}, "by": ANN})
        headers = {"Authorization": f"Bearer {os.environ['ANCHORLOG_GATEWAY_TOKEN']}"}
        with closing(HTTPConnection(os.environ["ANCHORLOG_GATEWAY_URL"].removeprefix("http://"))) as connection:
            connection.request("POST", "/v1/approvals", body, headers)
            approval = json.load(connection.getresponse())["approval_id"]
        with context(approvals={"act": approval}):
            self.act(value)

    def test_what_cannot_be_digested_is_refused_by_name(self):
        circle, doubled = [], ["a" * 1000]
        circle += [circle, circle]
        for _ in range(40):
            doubled = [doubled, doubled]
        for value, why in [
            (object(), "the class object"),
            ({"private": iter("a")}, "iterator"),
            (Payment, "the class type"),
            (circle, "holds itself"),
            (nested(48), "deeper than 48"),
            (doubled, "over 16777216 bytes"),
            (b"a" * 2**24, "over 16777216 bytes"),
        ]:
            with self.subTest(why), self.refused("bad-parameters") as caught:
                self.act(value)
            self.assertRegex(str(caught.exception), f"the argument value holds .*{why}.*ignore")
            self.assertNotIn("private", str(caught.exception))
        with self.refused("too-large"):
            self.act("é" * 2**23)

    def test_ignored_arguments_and_marker_defaults_are_left_out(self):
        missing = object()
        query = guard(ignore=["db"])(lambda db, text, limit=missing: db)
        self.assertIs(query(os, "a"), os)
        self.assertEqual(self.requests()[0]["action"]["argument_count"], 1)
        with self.refused("bad-parameters"):
            query(os, "a", object())

    def test_a_result_that_cannot_be_digested_is_still_returned(self):
        for result in (object(), nested(49), nested(70), "é" * 2**23):
            self.assertIs(guard(ignore=["result"])(lambda result: result)(result), result)
        self.assert_outcomes(*[COMPLETED | {"result_digest": None}] * 4)

    async def test_an_argument_that_changes_during_the_wait_is_refused(self):
        @guard
        async def pay(payees):
            self.ran.append(payees)

        for change in (True, object()):
            payees = [1]
            asyncio.get_running_loop().call_soon(payees.__setitem__, 0, change)
            with self.refused("arguments-changed"):
                await pay(payees)
        self.assert_outcomes(*[{"state": "failed", "error": {"name": "Refused", "code": "arguments-changed"}}] * 2)

    def test_a_tool_gets_the_callers_own_objects(self):
        basket = []
        guard(lambda items: items.append(1))(basket)
        self.assertEqual(basket, [1])


class Approvals(Case):
    def test_an_approval_covers_one_call_of_one_tool(self):
        @guard(requires_approval=lambda given: given["cents"] > 100)
        def refund(cents):
            guard(lambda: None)()
            self.ran.append(cents)

        refund(100)
        with self.refused("approval-required"):
            refund(101)
        with context(task="t1", on_behalf_of=ANN):
            approvals = {"refund": approve(refund, {"cents": 101}, by=ANN)}
        with context(approvals=approvals, on_behalf_of=ANN):
            with context(task="t2"), self.refused("approval-mismatch"):
                refund(101)
            with context(task="t1"):
                refund(101)
                with self.refused("approval-invalid"):
                    refund(101)
        expired = approve(refund, {"cents": 101}, by=ANN, expires_at=datetime.now() - timedelta(minutes=1))
        with context(approvals={"refund": expired}), self.refused("authority-expired"):
            refund(101)
        self.assertEqual(self.ran, [100, 101])
        self.assertRaisesRegex(TypeError, "no parameter cent$", approve, refund, {"cent": 1}, by=ANN)
        self.assertRaisesRegex(TypeError, "that guard returned", approve, len, {}, by=ANN)

    def test_the_gateways_config_wins(self):
        ruled = guard(name="ruled", consequence="read")(lambda to: self.ran.append(to))
        with self.refused("approval-required"):
            ruled("bob")
        with context(approvals={"ruled": approve(ruled, {"to": "bob"}, by=ANN)}):
            ruled("bob")
        action = self.requests()[-1]["action"]
        self.assertEqual((action["consequence"], action["resource"]), ("transfer", "bob"))

    def test_an_approval_of_a_method_fits_one_instance(self):
        @dataclass
        class Account:
            number: str

            @guard(requires_approval=True, resource=lambda given: given["self"].number)
            def close(self):
                return self.number

            @guard(requires_approval=True)
            def freeze(self): ...

        with context(approvals={"Account.close": approve(Account("1").close, {}, by=ANN)}):
            with self.refused("approval-mismatch"):
                Account("2").close()
            self.assertEqual(Account("1").close(), "1")
        self.assertRaisesRegex(TypeError, "every instance", approve, Account("1").freeze, {}, by=ANN)
