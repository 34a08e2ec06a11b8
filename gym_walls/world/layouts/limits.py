"""The largest layout, which its readers also check before they build one."""

MAX_SEGMENTS = 100_000
MAX_ZONES = 10_000
MAX_SIDE_IN_STEPS = 10_000
