"""The checks that every tracking learner makes on its step sizes."""

from gym_walls.checks import finite_number


def step_size_of(name: str, value: object) -> float:
    """``value`` as a float of at least 0, or an error that names it."""
    size = finite_number(name, value)
    if size < 0:
        raise ValueError(f"{name} must be at least 0, got {value!r}")
    return size
