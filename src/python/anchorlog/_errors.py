class Refused(Exception):
    """The function did not run for this call, and never will.

    `code` is the gateway's own, such as `approval-required` or `not-recorded`, or else one of these:

    - `bad-settings`: ANCHORLOG_GATEWAY_URL or ANCHORLOG_GATEWAY_TOKEN is missing or wrong in form.
    - `unreachable`, `timeout`, `bad-answer`: the gateway gave no answer that could be used.
    - `bad-parameters`, `bad-options`, `too-large`: the call cannot be recorded.
    - `arguments-changed`: an argument was changed while the call waited for its receipt.
    """

    def __init__(self, code: str, detail: str) -> None:
        # With both in `args`, the exception survives pickling, as between the processes of a pool.
        super().__init__(code, detail)
        self.code = code
        self.detail = detail

    def __str__(self) -> str:
        return f"{self.code}: {self.detail}"
