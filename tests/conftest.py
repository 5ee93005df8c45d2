import os

import pytest
import structlog
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _no_outside_settings(monkeypatch):
    for name in [name for name in os.environ if name.startswith("PALPILOT_")]:
        monkeypatch.delenv(name)
    yield
    structlog.reset_defaults()
