"""Reports: a study or a run as one page, and a run's champion and report as one ZIP file.

`of_run`, `of_study` and `of_pilot` make sections, `plots` draws them, and `page` writes the files.
"""

from contextlib import closing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO
from zipfile import ZIP_DEFLATED, ZipFile

from learner.store.reader import CHAMPION, History
from protocol.bundles import Bundle
from protocol.plumbing.errors import InputError

__all__ = ["write_report"]


def write_report(source: str | Path, out: str | Path | None = None) -> Path:
    """Report on a study's or a run's directory, by default into its `report`. Returns the page."""
    # Imported here, since the plotting library and the studies are slow to load.
    from palpilot.reports.of_pilot import champion_sections
    from palpilot.reports.of_run import run_page
    from palpilot.reports.of_study import study_page
    from palpilot.reports.page import write_page
    from palpilot.studies.records import MANIFEST, read_results

    source = Path(source).expanduser()
    if (source / MANIFEST).is_file():
        page = study_page(read_results(source))
    elif history := History.read(source):
        with closing(history):
            page = run_page(source.resolve().name, history)
            page = replace(page, sections=[*page.sections, *champion_sections(history, source)])
    else:
        raise InputError(f"{source} is not the directory of a run or of a study")
    return write_page(page, source / "report" if out is None else Path(out))


def pack_run(directory: Path, stream: BinaryIO) -> None:
    """With the champion's pilot or task file, so that it flies wherever it is unpacked."""
    with closing(History.of(directory)) as history:
        if history.champion() is None:
            raise InputError(f"the run in {directory} has no champion yet")
    champion = Bundle.of(directory / CHAMPION)
    with TemporaryDirectory(prefix="palpilot-pack-") as scratch:
        folder = champion.copy_to(Path(scratch)).parent
        write_report(directory, folder / "report")
        with ZipFile(stream, "w", ZIP_DEFLATED) as archive:
            for path in sorted(folder.rglob("*")):
                archive.write(path, path.relative_to(folder))
