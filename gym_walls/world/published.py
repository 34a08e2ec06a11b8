"""What the published environments fix. It imports nothing, so registration stays light."""

EPISODE_LENGTH = 2000
MAP_OF_ID = {
    "WallsSShape-v0": "s-shape",
    "WallsTwoRoom-v0": "two-room",
    "WallsUShape-v0": "u-shape",
    "WallsSShapeThin-v0": "s-shape-thin",
    "WallsTwoRoomThin-v0": "two-room-thin",
    "WallsUShapeThin-v0": "u-shape-thin",
}
