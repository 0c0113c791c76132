"""One call of a tool, from its request to its outcome."""

import asyncio
import logging
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from ._encoding import to_json
from ._errors import Refused
from ._http import Connection, Settings, id_in
from ._options import Arguments
from ._outcomes import outcome_of_error, outcome_of_result
from ._tool import Tool

REPORT_SECONDS = 10

_log = logging.getLogger("anchorlog")


class Action:
    """Holds the request's connection until `close`. If no outcome came by then, the gateway records `interrupted`.

    So nothing needs to be sent for a cancelled task, a KeyboardInterrupt, a dropped generator or a killed process.
    """

    def __init__(self, tool: Tool, arguments: Arguments, connect: type[Connection]) -> None:
        self._tool = tool
        self._arguments = arguments
        self._connect = connect
        self._settings = Settings()
        self._held = connect(self._settings)
        self._pid = os.getpid()
        self._was_cancelled = False

    async def begin(self) -> None:
        """Returns only if the tool may run. The caller must then start it before it awaits anything else."""
        request = self._tool.request(self._arguments)
        answer = await self._held.post("/v1/actions", to_body(request), 201, self._tool.wait_seconds)
        self._id = id_in(answer, "action_id")
        # The tool gets the caller's own objects, since it may be meant to change them. Another task or thread may have
        # changed them during the wait, and the record would then be of another call.
        with suppress(Refused):
            if to_json(self._tool.parameters(self._arguments)) == to_json(request["parameters"]):
                return
        refusal = Refused("arguments-changed", f"{self._tool.name} was not run: an argument changed while it waited")
        await self._report(outcome_of_error(refusal))
        raise refusal

    @contextmanager
    def noting_cancellation(self) -> Iterator[None]:
        """A tool may catch its cancellation and return, with its work half done. Python 3.10 cannot tell."""
        cancellations = getattr(asyncio.current_task(), "cancelling", lambda: 0)
        before = cancellations()
        try:
            yield
        finally:
            self._was_cancelled |= cancellations() > before

    async def returned(self, result: object, *, is_generator: bool = False) -> None:
        if not self._was_cancelled:
            await self._report(outcome_of_result(result, self._tool.options.failed, is_generator))

    async def raised(self, error: Exception) -> None:
        await self._report(outcome_of_error(error))
        # `Refused` would tell the caller that this tool never ran.
        if isinstance(error, Refused):
            raise RuntimeError(f"{self._tool.name} ran, and a call that it made was refused") from error

    def close(self) -> None:
        self._held.close()

    async def _report(self, outcome: bytes) -> None:
        # A child that the tool forked also comes here, but the action is its parent's.
        if os.getpid() != self._pid:
            return
        try:
            with closing(self._connect(self._settings)) as connection:
                await connection.post(f"/v1/actions/{self._id}/outcome", outcome, 204, REPORT_SECONDS)
        except Exception as error:
            # The tool has run. An exception would invite the caller to run it again.
            _log.warning("anchorlog: %s ran, but the outcome of %s may be lost: %s", self._tool.name, self._id, error)


def to_body(message: dict[str, object]) -> bytes:
    try:
        return to_json({name: value for name, value in message.items() if value is not None})
    except (TypeError, ValueError):
        raise Refused("bad-options", "an option is not JSON, or holds a lone surrogate") from None
