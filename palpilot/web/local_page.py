"""The process behind `LocalPage`: it says where it listens, and ends when its input does."""

import sys
from pathlib import Path

from palpilot.launch.process import exit_after
from palpilot.web.server import Site
from protocol.transport.keys import AgentKeys


def main(directory: Path, keys: Path | None = None) -> None:
    with exit_after(json_errors=False):
        agent_keys = AgentKeys.load(keys) if keys else None
        site = Site.open()
        print(site.url, flush=True)
        from palpilot.web.watch_page import watching

        with watching(directory, site, None, agent_keys):
            sys.stdin.read()


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
