import shutil
import uuid

import pytest

from tests.containers.stack import Stack, run
from tests.containers.standin import make_base_image


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """A copy of the project whose first `up` has built the image and made the keys."""
    name, scratch = f"palpilot-test-{uuid.uuid4().hex[:8]}", tmp_path_factory.mktemp("containers")
    stack = Stack(scratch / name, f"{name}-base")
    try:
        make_base_image(stack.base, scratch / "base")
        stack.compose("up", "--detach")
        yield stack
    finally:
        stack.compose("down", "--volumes", "--remove-orphans", check=False)
        run("docker", "image", "rm", stack.image, check=False)
        run("docker", "image", "rm", stack.base, check=False)
        shutil.rmtree(scratch)


@pytest.fixture
def stack(built):
    built.forget_run()
    built.configure()
    yield built
    print(built.compose("logs", "--tail", "40", check=False))  # shown if the test fails
