"""The error that marks a run as unsupported, and not as failed."""


class UnsupportedData(ValueError):
    """The evaluator cannot estimate the target policy's value from this kind of data."""
