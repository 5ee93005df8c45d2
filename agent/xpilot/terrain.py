"""A server's map, as pilots and viewers need it."""

from dataclasses import dataclass
from functools import lru_cache

from agent.xpilot.codec.server_map import BLOCK, ServerMap
from arena.maps.reader import parse_map
from arena.maps.world import World, build_world
from protocol.scenes import WallMap


@dataclass(frozen=True)
class Terrain:
    walls: World  # pilots feel its walls, and have no use for its physics
    wall_map: WallMap
    width: int  # pixels
    height: int
    wraps: bool

    def nearest_image(self, x: int, y: int, to_x: int, to_y: int) -> tuple[int, int]:
        """Where a point seems to be from another, on a map whose edges join."""
        left, bottom = to_x - self.width // 2, to_y - self.height // 2
        return left + (x - left) % self.width, bottom + (y - bottom) % self.height


@lru_cache(maxsize=16)  # each trial joins anew
def terrain_of(server_map: ServerMap) -> Terrain:
    size = [f"mapWidth: {server_map.width}", f"mapHeight: {server_map.height}"]
    text = "\n".join([*size, "mapData: \\multiline: END", *server_map.rows, "END"])
    blocks = parse_map(text, walls_only=True)
    return Terrain(
        walls=build_world(blocks),
        wall_map=WallMap.of(blocks.shapes),
        width=server_map.width * BLOCK,
        height=server_map.height * BLOCK,
        wraps=server_map.wraps,
    )
