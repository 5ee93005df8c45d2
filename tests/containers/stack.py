"""The project's own docker-compose.yml, in a copy of the project, as a user would drive it."""

import json
import os
import shutil
import subprocess
import time
from functools import cache

from tests.containers.standin import PROJECT
from tests.processes import PATIENCE, free_port

NOT_CLONED = shutil.ignore_patterns(
    ".git", ".venv", ".compose", ".env", ".*_cache", "__pycache__", "docker-compose.override.yml"
)
# Docker would pass on the lookup of a stopped container's name; this keeps it in the container.
OVERRIDE = """
services:
  keys: {{build: {{context: ., network: none, args: {{BASE: "{base}"}}}}}}
  learner: {{dns: 127.0.0.1{learner}}}
  agent: {{dns: 127.0.0.1}}
  watch: {{dns: 127.0.0.1}}
"""


def run(*command, check=True, **options):
    done = subprocess.run(
        [*map(str, command)], capture_output=True, text=True, timeout=3 * PATIENCE, **options
    )
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def eventually(condition):
    """Each look at a container costs a process or two, so it looks seldom."""
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.5)
    return found


@cache
def compose_command():
    has_plugin = run("docker", "compose", "version", check=False).returncode == 0
    command = ("docker", "compose") if has_plugin else ("docker-compose",)
    assert not run(*command, "version", "--short").stdout.startswith("1."), "Compose v1 is too old"
    return command


class Stack:
    def __init__(self, directory, base):
        self.directory, self.name, self.base = directory, directory.name, base
        self.image, self.network = f"palpilot:{self.name}", f"{self.name}_default"
        self.watch_port = free_port()
        shutil.copytree(PROJECT, directory, ignore=NOT_CLONED)
        self.configure()

    def configure(self, publish=None, **settings):
        learner = f', ports: ["127.0.0.1:{publish}:5555"]' if publish else ""
        override = OVERRIDE.format(base=self.base, learner=learner)
        (self.directory / "docker-compose.override.yml").write_text(override)
        (self.directory / ".env").unlink(missing_ok=True)
        if settings:
            lines = (f"PALPILOT_{key.upper()}={value}\n" for key, value in settings.items())
            (self.directory / ".env").write_text("".join(lines))

    def compose(self, *arguments, check=True, **variables):
        variables |= {"WATCH_PORT": str(self.watch_port), "COMPOSE_PROJECT_NAME": self.name}
        command = *compose_command(), *arguments
        return run(*command, check=check, cwd=self.directory, env=os.environ | variables).stdout

    def forget_run(self):
        """The keys and the compile caches stay."""
        self.compose("down", "--remove-orphans")
        run("docker", "volume", "rm", "--force", f"{self.name}_run")

    def containers(self, *services):
        ids = self.compose("ps", "--all", "--quiet", *services).split()
        return json.loads(run("docker", "inspect", *ids).stdout)

    def events(self, service, name):
        lines = self.compose("logs", "--no-log-prefix", service).splitlines()
        return [event for event in map(json.loads, lines) if event["event"] == name]

    def wait_for(self, service, name, count=1):
        return eventually(lambda: self.events(service, name)[count - 1 :])[0]

    def status(self):
        command = "exec", "-T", "learner", "palpilot", "status", "/runs", "--json"
        return json.loads(self.compose(*command, check=False) or "{}")

    def copy_out(self, source, target):
        self.compose("cp", f"learner:{source}", target)
        return target
