"""The user's files in a study: read once, kept with it, and carried to wherever a run is played."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from palpilot.settings import Tree, validated
from palpilot.settings.files import folder_names, map_files, named_files
from palpilot.studies.definition import Case
from protocol.bundles import KEPT, Bundle, fingerprint
from protocol.plumbing.errors import InputError


@dataclass(frozen=True)
class StudyFiles:
    sources: Mapping[str, Bundle]  # by the paths that the settings give
    folders: Mapping[str, str] = field(default_factory=dict)  # the names of their copies' folders

    @classmethod
    def of(cls, cases: Iterable[Case]) -> Self:
        paths = dict.fromkeys(path for case in cases for path in _named_by(case))
        sources = {path: Bundle.of(Path(path)) for path in paths if Path(path).is_file()}
        return cls(sources, folder_names(sources))

    def used_by(self, cases: Iterable[Case]) -> Self:
        paths = {path for case in cases for path in _named_by(case)} & self.sources.keys()
        return replace(self, sources={path: self.sources[path] for path in paths})

    def by_content(self, tree: Tree) -> Tree:
        """These settings with a digest in the place of each path."""
        return map_files(tree, lambda path: self.folders.get(path, path))

    def keep(self, directory: Path) -> None:
        for path, sources in self.sources.items():
            sources.keep_in(self._copy(path, directory).parent)

    def refuse_changed_data(self, directory: Path) -> None:
        for path, sources in self.sources.items():
            if files := sources.changed_since(self._copy(path, directory).parent):
                raise InputError(
                    f"{', '.join(files[:5])}, which {sources.path.name} reads, has changed since "
                    f"the runs in {directory} read it; restore it, or choose another directory"
                )

    def copies_near(self, directory: Path) -> Path:
        """The study's directory if this process sees the copies there; or else a temporary one."""
        copies = {self._copy(path, directory): file.digest for path, file in self.sources.items()}
        if all(copy.is_file() and fingerprint(copy) == digest for copy, digest in copies.items()):
            return directory
        self.keep(Path(_scratch().name))
        return Path(_scratch().name)

    def _copy(self, path: str, directory: Path) -> Path:
        return directory / KEPT / self.folders[path] / self.sources[path].path.name

    def using_copies(self, case: Case, directory: Path) -> Case:
        def locate(path: str) -> str:
            return str(self._copy(path, directory)) if path in self.sources else path

        fleet = {name: map_files({"live": it}, locate) for name, it in case.fleet.items()}
        return replace(
            case,
            settings=validated(map_files(case.settings.given(), locate)),
            fleet={name: it["live"] for name, it in fleet.items()},
        )


def _named_by(case: Case) -> list[str]:
    agents = case.settings, *case.agents.values()
    return [path for settings in agents for path in named_files(settings.given())]


@cache
def _scratch() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="palpilot-study-")
