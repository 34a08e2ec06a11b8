"""The largest dataset that is collected, written or read."""

MAX_TRANSITIONS = 50_000_000
MAX_STATE_BYTES = 4_000_000_000  # of ``states`` as a plain array, with any recorded policy
