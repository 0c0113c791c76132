"""Guards Python functions, so that each call is recorded and witnessed before it runs."""

# This folder is the Python client of `anchorlog gateway`. Start with _guard.py. It only translates: whether a call may
# run is always the gateway's answer.

from ._errors import Refused
from ._guard import approve, guard
from ._options import Degraded, FailClosed, Party, Queue, context

__all__ = ["Degraded", "FailClosed", "Party", "Queue", "Refused", "approve", "context", "guard"]
