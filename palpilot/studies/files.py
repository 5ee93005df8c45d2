"""The user's files in a study: read once, kept with it, and carried to wherever a run is played."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from palpilot.settings import Tree, validated
from palpilot.settings.files import KEPT, map_files, named_files
from palpilot.studies.cases import Case
from protocol.common.sources import Sources, fingerprint


@dataclass(frozen=True)
class StudyFiles:
    sources: Mapping[str, Sources]  # by the paths that the settings give

    @classmethod
    def of(cls, cases: Iterable[Case]) -> Self:
        paths = {path for case in cases for path in _named_by(case)}
        return cls({path: Sources.of(Path(path)) for path in paths if Path(path).is_file()})

    def used_by(self, case: Case) -> dict[str, Sources]:
        return {path: self.sources[path] for path in _named_by(case) if path in self.sources}

    def by_content(self, tree: Tree) -> Tree:
        """These settings with a digest in the place of each path."""
        return map_files(tree, lambda it: self.sources[it].digest if it in self.sources else it)

    def keep(self, directory: Path) -> None:
        for sources in self.sources.values():
            sources.copy_to(_copy(sources, directory).parent, note_origin=True)

    def copies_near(self, directory: Path) -> Path:
        """The study's directory if this process sees the copies there; or else a temporary one."""
        copies = ((it, _copy(it, directory)) for it in self.sources.values())
        if all(copy.is_file() and fingerprint(copy) == it.digest for it, copy in copies):
            return directory
        self.keep(Path(_scratch().name))
        return Path(_scratch().name)

    def using_copies(self, case: Case, directory: Path) -> Case:
        def locate(path: str) -> str:
            return str(_copy(self.sources[path], directory)) if path in self.sources else path

        fleet = {name: map_files({"live": it}, locate) for name, it in case.fleet.items()}
        return replace(
            case,
            settings=validated(map_files(case.settings.given(), locate)),
            fleet={name: it["live"] for name, it in fleet.items()},
        )


def _named_by(case: Case) -> list[str]:
    agents = case.settings, *case.agents.values()
    return [path for settings in agents for path in named_files(settings.given())]


def _copy(sources: Sources, directory: Path) -> Path:
    return directory / KEPT / sources.digest / sources.path.name


@cache
def _scratch() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="palpilot-study-")
