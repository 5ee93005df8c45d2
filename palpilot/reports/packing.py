"""A run's champion and report as one ZIP file, which a container can write to its output."""

from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO
from zipfile import ZIP_DEFLATED, ZipFile

from learner.store.reader import CHAMPION, History
from palpilot.reports import write_report
from protocol.common.errors import InputError
from protocol.common.sources import Sources


def pack_run(directory: Path, stream: BinaryIO) -> None:
    """With the champion's pilot or task file, so that it flies wherever it is unpacked."""
    with closing(History.of(directory)) as history:
        if history.champion() is None:
            raise InputError(f"the run in {directory} has no champion yet")
    champion = Sources.of(directory / CHAMPION)
    with TemporaryDirectory(prefix="palpilot-pack-") as scratch:
        folder = champion.copy_to(Path(scratch)).parent
        write_report(directory, folder / "report")
        with ZipFile(stream, "w", ZIP_DEFLATED) as archive:
            for path in sorted(folder.rglob("*")):
                archive.write(path, path.relative_to(folder))
