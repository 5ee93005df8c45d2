"""The package as users install it, away from the checkout."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
import venv
from importlib.metadata import distribution
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from tests.processes import PATIENCE, QUICK, free_port, palpilot

PROJECT = Path(__file__).parents[2]
PACKAGES = ("agent", "arena", "learner", "palpilot", "protocol")
FOR_AN_AGENT = (PROJECT / "requirements-agent.txt").read_text().splitlines()[1:]
ARM = "--set", f"task={PROJECT / 'examples/arm.py'}"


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


def test_an_agents_requirements_are_among_the_projects():
    project = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]
    assert set(FOR_AN_AGENT) < set(project["dependencies"])


def test_a_tasks_agent_imports_nothing_heavy():
    modules = "palpilot.cli.app, palpilot.runs.agent, palpilot.tasks.file.task"
    code = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    heavy = "numba scipy sklearn cmaes matplotlib plotly fastapi uvicorn filelock prometheus_client"
    assert not {*loaded} & {*heavy.split()}


def with_their_own(requirements):
    for needed in map(Requirement, requirements):
        if not needed.marker or needed.marker.evaluate({"extra": ""}):
            yield (found := distribution(needed.name))
            yield from with_their_own(found.requires or ())


@pytest.fixture(scope="module")
def small(installed, tmp_path_factory):
    """What pip would install, linked from this environment so that nothing is fetched."""
    venv.create(home := tmp_path_factory.mktemp("small"), symlinks=True)
    (site,) = home.glob("lib/*/site-packages")
    tops = {
        package.locate_file(file.parts[0])
        for package in with_their_own(FOR_AN_AGENT)
        for file in package.files
        if file.parts[0] not in ("..", "__pycache__")
    }
    for top in [*tops, *installed.iterdir()]:
        (site / top.name).symlink_to(top)
    return home


@pytest.mark.slow
def test_the_small_install_is_small_and_plays_a_learners_trials(small, tmp_path):
    walk = os.walk(small / "lib", followlinks=True)
    assert sum(Path(at, name).stat().st_size for at, _, names in walk for name in names) < 130e6
    command, address = (
        [small / "bin/python", "-I", "-m", "palpilot"],
        f"tcp://127.0.0.1:{free_port()}",
    )
    away = {"cwd": tmp_path, "env": {"PATH": os.environ["PATH"]}, "text": True}
    with subprocess.Popen([*command, "agent", "--connect", address, *ARM], **away) as agent:
        try:
            short = "--generations", 2, "--set", "population=4", "--set", "interval=2"
            done = palpilot("learner", "--bind", address, "--dir", tmp_path / "run", *ARM, *short)
        finally:
            agent.terminate()
    assert done.returncode == 0, done.stderr
    assert "fresh live trials" in done.stdout
    for other in ["run", *ARM], ["agent"], ["duel", "sel", "sel"], ["report", "run"]:
        refusal = subprocess.run([*command, *other], capture_output=True, timeout=PATIENCE, **away)
        assert refusal.returncode == 2, refusal.stderr
        assert refusal.stderr.startswith("error: No module named"), refusal.stderr
