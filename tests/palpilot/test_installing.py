"""The package as users install it, away from the checkout."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.processes import QUICK, palpilot

PROJECT = Path(__file__).parents[2]
PACKAGES = ("agent", "arena", "learner", "palpilot", "protocol")


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """From a Git repository, which pip builds into a wheel."""
    repository, site = tmp_path_factory.mktemp("repository"), tmp_path_factory.mktemp("site")
    for name in PACKAGES:
        shutil.copytree(PROJECT / name, repository / name)
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(PROJECT / name, repository)
    git = "git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@localhost"
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "All"]):
        subprocess.run([*git, *arguments], check=True, capture_output=True)
    pip = sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-build-isolation"
    subprocess.run([*pip, "--target", site, f"git+{repository.as_uri()}"], check=True)
    return site


def files(root):
    found = (path for name in PACKAGES for path in (root / name).rglob("*") if path.is_file())
    return {path.relative_to(root) for path in found if path.suffix != ".pyc"}


def test_maps_studies_and_pages_are_installed_with_the_code(installed):
    assert files(installed) == files(PROJECT)


@pytest.mark.slow
def test_the_installed_package_runs_the_job(installed, tmp_path):
    away = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(installed)}}
    where = subprocess.check_output([sys.executable, "-c", "import arena; print(arena)"], **away)
    assert str(installed) in where.decode()
    options = "--generations", 2, "--speed", 1000, "--map", "pinwheel", "--dir", "run"
    done = palpilot("run", *QUICK, *options, **away)
    assert done.returncode == 0, done.stderr
    assert json.loads(palpilot("status", "run", "--json", **away).stdout)["state"] == "done"
