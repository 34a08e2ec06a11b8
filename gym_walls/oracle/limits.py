"""The layouts that the oracle takes on."""

from ..world.layouts.layout import Layout

MAX_AREA_IN_STEPS = 30_000  # free area over step_length², a hundred times the paper's
MAX_BOUNDING_AREA_IN_STEPS = 100_000
# In steps. Neighbouring headings land 1/57 of a step apart, and can pass on both sides of less.
MIN_ZONE_RADIUS = 1 / 50
_ADVICE = "Task.rollout_value has no such limit"


def check_limits(layout: Layout) -> None:
    """Refuse at once a layout whose values would take too much memory, or could be wrong."""
    areas = {
        "free area": (layout.free_space.area, MAX_AREA_IN_STEPS),
        "bounding box": (layout.arena.envelope.area, MAX_BOUNDING_AREA_IN_STEPS),
    }
    for name, (area, limit) in areas.items():
        if (steps := area / layout.step_length**2) > limit:
            raise ValueError(
                f"the layout's {name} is {steps:,.0f} square steps, past the oracle's limit of "
                f"{limit:,}; {_ADVICE}"
            )
    least = MIN_ZONE_RADIUS * layout.step_length
    for index, zone in enumerate(layout.zones):
        if zone.radius < least * (1 - 1e-9):
            raise ValueError(
                f"zones[{index}] has a radius of {zone.radius:g}, under the oracle's limit of "
                f"{least:g}, a fiftieth of a step; {_ADVICE}"
            )


def is_large(layout: Layout) -> bool:
    return bool(layout.free_space.area / layout.step_length**2 > MAX_AREA_IN_STEPS / 10)


def finest_level(layout: Layout) -> int:
    """The finest mesh that gives values. A large layout has no memory for the last one."""
    return 2 if is_large(layout) else 3
