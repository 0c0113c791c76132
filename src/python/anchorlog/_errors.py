class Refused(Exception):
    """The function did not run for this call, and never will.

    `detail` says why, and `code` is one of these. `help(anchorlog.guard)` gives the settings, time-outs and limits.

    From the gateway:

    - `not-recorded`: the request could not be written, or got no witnessed receipt in time.
    - `queue-full`, `lease-expired`: under the queue policy, there was no room, or no receipt came within the lease.
    - `denied`: the gateway's config does not allow the call.
    - `approval-required`: the call needs an approval and presented none.
    - `approval-invalid`, `approval-mismatch`, `authority-expired`: its approval is unknown or used, is for another
      call, or has expired.
    - `bad-token`: ANCHORLOG_GATEWAY_TOKEN is not this gateway's.
    - `bad-request`: an option has a value that the gateway does not take.
    - `too-many-actions`: the gateway already holds 4,096 calls.
    - `stopping`, `cancelled`, `internal`: the gateway is shutting down, withdrew the waiting call, or had an error.

    From this package:

    - `bad-settings`: ANCHORLOG_GATEWAY_URL or ANCHORLOG_GATEWAY_TOKEN is missing or wrong in form.
    - `unreachable`, `bad-answer`: no gateway is at that URL, or something else answered.
    - `timeout`: the gateway did not answer within `wait_seconds` and any lease, or within 10 s for `approve`.
    - `bad-parameters`: an argument cannot be digested, nests deeper than 48, or is too large.
    - `bad-options`: an option is not JSON, or the function for `resource` or `requires_approval` failed.
    - `too-large`: the request is longer than 16 MiB.
    - `arguments-changed`: an argument was changed while the call waited for its receipt.
    """

    def __init__(self, code: str, detail: str) -> None:
        # With both in `args`, the exception survives pickling, as between the processes of a pool.
        super().__init__(code, detail)
        self.code = code
        self.detail = detail

    def __str__(self) -> str:
        return f"{self.code}: {self.detail}"
