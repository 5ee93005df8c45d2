import pytest
from structlog.testing import capture_logs

from tests.fleet.world import World


@pytest.fixture
def new_world(tmp_path):
    worlds = []
    with capture_logs() as logs:

        def make(**options):
            worlds.append(World(tmp_path / f"run-{len(worlds)}", logs, **options))
            return worlds[-1]

        yield make
    for world in worlds:
        world.kill_learner()


@pytest.fixture
def world(new_world):
    return new_world()
