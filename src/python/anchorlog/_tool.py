"""Describes the calls of one function to the gateway."""

import inspect
import os
import sys
import typing
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from ._encoding import Encoder, Unrecordable
from ._errors import Refused
from ._frameworks import find_call_id, is_call_id, is_handle
from ._options import Arguments, ToolOptions, call_options

_DAY_SECONDS = 86_400
_REQUIRE_APPROVAL = {"decision": "require-approval", "id": "decorator", "version": "none"}


class Tool:
    def __init__(self, function: Callable[..., object], options: ToolOptions) -> None:
        if not (inspect.isfunction(function) or inspect.ismethod(function) or inspect.isbuiltin(function)):
            raise TypeError(f"guard takes a function, not a {type(function).__name__}: put it below other decorators")
        self._function = function
        self.options = options
        self._parameters = (signature := _signature(function)).parameters
        self._bind = signature.bind_partial
        # A method is named with its class, so that Crm.delete and Bank.delete are two tools.
        own_name = function.__qualname__.rpartition("<locals>.")[2]
        self.name = own_name if options.name is None else options.name
        self._full_name = _full_name(function)
        first = next(iter(self._parameters), None)
        self._receiver = first if "." in own_name and first in ("self", "cls") else None
        self.is_method = self._receiver is not None or inspect.ismethod(function)

        self._takes_any_name = any(each.kind is each.VAR_KEYWORD for each in self._parameters.values())
        unknown = set(options.ignore) - self._parameters.keys()
        if isinstance(options.ignore, str) or (unknown and not self._takes_any_name):
            raise TypeError(f"ignore must be a list of the names of parameters of {own_name}")
        if options.failed is not None:
            if not callable(options.failed) or inspect.iscoroutinefunction(options.failed):
                raise TypeError("failed must be a function that is not async")
            if inspect.isasyncgenfunction(function):
                raise TypeError(f"{own_name} is an async generator, so it has no result to give to failed")
        if not 0 < options.wait_seconds <= _DAY_SECONDS:
            raise ValueError(f"wait_seconds must be above 0 and at most {_DAY_SECONDS}")

    @property
    def wait_seconds(self) -> float:
        match self.options.on_failure:
            case {"lease_seconds": int(lease) | float(lease)} if 0 < lease <= _DAY_SECONDS:
                return self.options.wait_seconds + lease
        return self.options.wait_seconds

    def bind(self, args: tuple[object, ...], kwargs: dict[str, object]) -> dict[str, object]:
        """Every argument by its name, with the defaults. Those of `**kwargs` are listed among the others."""
        # Arguments may be missing, since a decorator below this one may supply them.
        bound = self._bind(*args, **kwargs)
        bound.apply_defaults()
        arguments: dict[str, object] = {}
        for name, value in bound.arguments.items():
            kind = self._parameters[name].kind
            if kind is not inspect.Parameter.VAR_KEYWORD:
                arguments[name] = list(value) if kind is inspect.Parameter.VAR_POSITIONAL else value
            elif arguments.keys() & value.keys():
                raise Refused("bad-parameters", f"two arguments of {self.name} have the same name")
            else:
                arguments.update(value)
        return arguments

    def bind_named(self, args: tuple[object, ...], named: Arguments) -> dict[str, object]:
        """As `bind`, but `named` may also hold the arguments that a call can give only by position."""
        arguments = self.bind(args, {})
        if not self._takes_any_name and (unknown := named.keys() - self._parameters.keys()):
            raise TypeError(f"{self.name} has no parameter {min(unknown)}")
        return arguments | dict(named)

    def parameters(self, arguments: Arguments) -> object:
        """The arguments that are digested, as JSON."""
        digested = {name: value for name, value in arguments.items() if self._is_digested(name, value)}
        try:
            return Encoder().encode(digested)
        except Exception as error:
            # Only our own message is quoted, because any other may hold content.
            what = str(error) if isinstance(error, Unrecordable) else f"a value that raised {type(error).__name__}"
            culprit = next((name for name in self._parameters if not _can_encode(digested.get(name))), None)
            where = f"the argument {culprit} holds" if culprit else "the arguments hold"
            detail = f"{self.name} was not run: {where} {what}. To leave an argument out, name it in guard(ignore=[])"
            raise Refused("bad-parameters", detail) from None

    def describe(self, arguments: Arguments) -> dict[str, object]:
        """The fields that a request shares with its approval."""
        call, resource = call_options(), self.options.resource
        if callable(resource):
            with self._refusing("resource"):
                if not isinstance(resource := resource(arguments), str):
                    raise TypeError("a resource is a string")
        return {
            "tool": self.name,
            "consequence": self.options.consequence,
            "verb": self.options.verb,
            "resource": resource,
            # An approval that names a function fits no other, whatever the options and the gateway's config say.
            "evidence": [f"function:{self._full_name}"],
            "task": call.task,
            "on_behalf_of": call.on_behalf_of,
            "parameters": self.parameters(arguments),
        }

    def request(self, arguments: Arguments) -> dict[str, object]:
        call, rule = call_options(), self.options.requires_approval
        with self._refusing("requires_approval"):
            # A rule that returns nothing has not allowed the call.
            needs_approval = (rule(arguments) if callable(rule) else rule) is not False
        return self.describe(arguments) | {
            "tool_call_id": call.tool_call_id or self._call_id(arguments) or None,
            "policy": _REQUIRE_APPROVAL if needs_approval else None,
            "approval": call.approvals.get(self._full_name, call.approvals.get(self.name)),
            "on_failure": self.options.on_failure,
            "hold": True,
        }

    def _is_digested(self, name: str, value: object) -> bool:
        if name in self.options.ignore or (name == self._receiver and (name == "self" or isinstance(value, type))):
            return False
        if is_handle(value, self._hints.get(name)) or is_call_id(self._hints.get(name)):
            return False
        # A default such as `object()` only marks that nothing was given, and so does leaving it out.
        return name not in self._parameters or value is not self._parameters[name].default or _can_encode(value)

    def _call_id(self, arguments: Arguments) -> object:
        for name, value in arguments.items():
            if is_call_id(self._hints.get(name)):
                return value
        return find_call_id(value for value in arguments.values() if is_handle(value, None))

    @cached_property
    def _hints(self) -> dict[str, Any]:
        """Is read at the first call, since an annotation may name a class that is defined after the function."""
        try:
            return typing.get_type_hints(self._function, include_extras=True)
        except Exception:
            # One name that exists only for type checkers must not hide the other annotations.
            return {name: parameter.annotation for name, parameter in self._parameters.items()}

    @contextmanager
    def _refusing(self, option: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            raise Refused("bad-options", f"{self.name} was not run: its function for {option} failed") from error


def _full_name(function: Callable[..., object]) -> str:
    """Such as `shop.crm.delete`. It is the same in a process that imports the file and in one that runs it."""
    module = function.__module__ or "builtins"
    scope = getattr(inspect.unwrap(function), "__globals__", {})
    file = scope.get("__file__")
    # The children of `multiprocessing` have the second name for their parent's script.
    if module in ("__main__", "__mp_main__"):
        module = getattr(scope.get("__spec__"), "name", Path(file).stem if file else "__main__")
    # A script in a package, and the files that it imports from beside it, are not told their package's name.
    if file and module == Path(file).stem:
        for folder in Path(os.path.abspath(file)).parents:
            if not os.path.isfile(folder / "__init__.py"):
                break
            module = f"{folder.name}.{module}"
    return f"{module}.{function.__qualname__}"


def _can_encode(value: object) -> bool:
    try:
        Encoder().encode(value, depth=1)
    except Exception:
        return False
    return True


def _signature(function: Callable[..., object]) -> inspect.Signature:
    if sys.version_info >= (3, 14):
        from annotationlib import Format

        # Otherwise an annotation that names a class which is not yet defined would raise NameError.
        return inspect.signature(function, annotation_format=Format.FORWARDREF)
    return inspect.signature(function)
