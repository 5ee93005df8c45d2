"""Scenes as the pages' scripts read them."""

import json
from collections.abc import Iterable
from typing import Any

from protocol.scenes import Scene, WallMap


def scene_data(scene: Scene) -> dict[str, Any]:
    return scene.model_dump(exclude={"wall_map"})


def wall_data(wall_map: WallMap) -> dict[str, Any]:
    """Its rows run from the bottom, with a hexadecimal digit for each block's solid sides."""
    rows = [row.tobytes().hex()[1::2] for row in wall_map.shapes()]
    return {"rows": rows, "wraps": wall_map.wraps, "features": wall_map.features()}


def replay_json(scenes: Iterable[Scene]) -> str:
    """Of one game. Each scene becomes text at once, which takes far less memory."""
    texts = []
    for scene in scenes:
        texts.append(scene.model_dump_json(exclude={"wall_map"}))
    return f'{{"map":{json.dumps(wall_data(scene.wall_map))},"scenes":[{",".join(texts)}]}}'
