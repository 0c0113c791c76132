"""Turns Python values into JSON for the gateway to digest, so that values which differ get different digests.

What JSON can hold stays as it is. Any other value becomes {"$python": its class, "value": its contents}, or is refused.
Neither `repr` nor a model's own serialiser is used, because both may leave out or mask what a tool acts on.
"""

import base64
import dataclasses
import hashlib
import json
import math
import re
from collections import OrderedDict, deque
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum, Flag
from fractions import Fraction
from pathlib import PurePath
from types import MappingProxyType, SimpleNamespace
from typing import Any
from uuid import UUID

from ._frameworks import class_names

# The gateway's limits.
MAX_BYTES = 16 * 1024 * 1024
_MAX_DEPTH = 48

_TAG = "$python"
# Python can be set to refuse to print an integer of over 640 digits.
_MAX_INTEGER_BITS = 2048
_SURROGATE = re.compile("[\ud800-\udfff]")
_BUILT_IN = (str, int, float, bytes, bytearray, list, tuple, set, frozenset, deque, dict)
_WHOLE_AS_TEXT = {
    "ipaddress._IPAddressBase",
    "pydantic.AnyUrl",
    "pydantic._BaseMultiHostUrl",
    "pydantic_core.MultiHostUrl",
    "pydantic_core.Url",
}


class Unrecordable(Exception):
    """Its message names a class or a limit, and never content."""


def to_json(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode()


class Encoder:
    """Encodes the values of one message, which share its limit on size. The result shares nothing with the input."""

    def __init__(self) -> None:
        self._bytes_left = MAX_BYTES

    def encode(self, value: Any, depth: int = 0) -> object:
        kind = type(value)
        # This is the least that the value takes. It stops a structure that holds one list many times over.
        self._bytes_left -= 2 + (len(value) if kind is str else 0)
        if self._bytes_left < 0:
            raise Unrecordable(f"over {MAX_BYTES} bytes")
        if _is_json_scalar(value):
            return value
        if depth >= _MAX_DEPTH:
            raise Unrecordable(f"a value that holds itself or nests deeper than {_MAX_DEPTH}")
        if kind is list:
            return [self.encode(item, depth + 1) for item in value]
        if kind is dict and _TAG not in value and all(type(key) is str and _is_json_scalar(key) for key in value):
            return {self.encode(key): self.encode(item, depth + 1) for key, item in value.items()}

        contents: Any = self.encode(_contents(value), depth + 1)
        if isinstance(value, set | frozenset | dict | MappingProxyType) and not isinstance(value, OrderedDict):
            contents.sort(key=lambda item: json.dumps(item, sort_keys=True))
        encoded = {_TAG: _name(kind), "value": contents}
        # A subclass of a built-in class may hold more than its base does.
        if isinstance(value, _BUILT_IN) and not isinstance(value, Enum) and getattr(value, "__dict__", None):
            encoded["attributes"] = self.encode(vars(value), depth + 1)
        return encoded


def _name(kind: type) -> str:
    return kind.__qualname__ if kind.__module__ == "builtins" else f"{kind.__module__}.{kind.__qualname__}"


def _is_json_scalar(value: Any) -> bool:
    kind = type(value)
    if kind is str:
        return value.isascii() or not _SURROGATE.search(value)
    if kind is int:
        return bool(value.bit_length() <= _MAX_INTEGER_BITS)
    return math.isfinite(value) if kind is float else value is None or kind is bool


def _contents(value: Any) -> object:
    """What tells a value from the others of its class."""
    match value:
        case Flag():
            return value.value
        case Enum():
            return value.name
        case str():
            return _base64(str.encode(value, "utf-8", "surrogatepass"))
        case int():
            return hex(value)
        case float():
            return float.__repr__(value)
        case bytes() | bytearray():
            return _base64(value)
        case dict() | MappingProxyType():
            return [[key, item] for key, item in value.items()]
        case list() | tuple() | set() | frozenset() | deque():
            return list(value)
        case datetime() | time():
            return [value.isoformat(), getattr(value.tzinfo, "key", None), value.fold]
        case date():
            return value.isoformat()
        case timedelta():
            return [value.days, value.seconds, value.microseconds]
        case Decimal() | Fraction() | complex() | range() | UUID() | PurePath():
            return str(value)
        case SimpleNamespace():
            return vars(value)

    kind = type(value)
    names = class_names(kind)
    if dataclasses.is_dataclass(kind):
        # `__post_init__` may have set attributes that are no fields.
        others = {name: item for name, item in getattr(value, "__dict__", {}).items() if name != "__orig_class__"}
        return others | {field.name: getattr(value, field.name) for field in dataclasses.fields(kind)}
    if "pydantic.BaseModel" in names and hasattr(kind, "model_fields"):
        return {
            "fields": {name: vars(value)[name] for name in kind.model_fields} | (value.__pydantic_extra__ or {}),
            # A tool that updates a record acts on the fields that were given, whatever their values.
            "given": sorted(value.__pydantic_fields_set__),
            "private": value.__pydantic_private__,
        }
    if "pydantic._SecretBase" in names:
        # The gateway may keep arguments, so it is not sent the secret itself.
        return hashlib.sha256(to_json(Encoder().encode(value.get_secret_value()))).hexdigest()
    if names & _WHOLE_AS_TEXT:
        return str(value)
    raise Unrecordable(f"a value of the class {_name(kind)}")


def _base64(data: bytes | bytearray) -> str:
    if len(data) > MAX_BYTES:
        raise Unrecordable(f"over {MAX_BYTES} bytes")
    return base64.b64encode(data).decode()
