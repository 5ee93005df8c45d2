"""A stand-in for the official Python image, made of this machine's Python, with no registry.

It has less than the official image: Python, pip, sh and mkdir. It also holds the wheels that the
Dockerfile installs, so that the build needs no network.
"""

import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from pathlib import Path

PROJECT = Path(__file__).parents[2]
ENVIRONMENT = "PATH=/usr/local/bin:/bin LANG=C.UTF-8 PIP_NO_INDEX=1 PIP_FIND_LINKS=/wheels"


def make_base_image(name, root):
    python = Path(sys.executable).resolve()
    stdlib = root / f"usr/local/lib/python{sysconfig.get_python_version()}"
    unneeded = shutil.ignore_patterns("site-packages", "test", "idlelib", "config-*", "*.opt-?.pyc")
    shutil.copytree(sysconfig.get_path("stdlib"), stdlib, ignore=unneeded)
    programs = {"usr/local/bin/python": python}
    programs |= {f"bin/{name}": shutil.which(name) for name in ("sh", "mkdir")}
    for place, source in programs.items():
        _copy(source, root / place)
    binaries = [*programs.values(), *stdlib.glob("lib-dynload/*.so")]
    libraries = set(re.findall(r"(/\S+) \(0x", _run("ldd", *binaries)))
    libc = next(Path(it) for it in libraries if "/libc.so" in it)
    # Debian's smallest system has these, and wheels count on them.
    for pattern in ("libstdc++", "libgcc_s", "libpthread", "libdl", "librt", "libutil"):
        libraries.update(map(str, libc.parent.glob(f"{pattern}.so.?")))
    for library in libraries:
        _copy(library, root / library.lstrip("/"))
    for directory, mode in (("tmp", 0o1777), ("etc", 0o755)):
        (root / directory).mkdir()
        (root / directory).chmod(mode)
    (root / "etc/passwd").write_text("root:x:0:0:root:/root:/bin/sh\n")
    _add_pip_and_wheels(root, stdlib)
    with subprocess.Popen(["tar", "-C", root, "-c", "."], stdout=subprocess.PIPE) as tar:
        _run("docker", "import", "--change", f"ENV {ENVIRONMENT}", "-", name, stdin=tar.stdout)


def _add_pip_and_wheels(root, stdlib):
    pip = sys.executable, "-m", "pip", "--quiet"
    _run(*pip, "install", "--target", stdlib / "site-packages", "pip")
    (root / "usr/local/bin/pip").write_text('#!/bin/sh\nexec python -m pip "$@"\n')
    (root / "usr/local/bin/pip").chmod(0o755)
    project = tomllib.loads((PROJECT / "pyproject.toml").read_text())
    needs = [*project["project"]["dependencies"], *project["build-system"]["requires"]]
    _run(*pip, "download", "-d", root / "wheels", "-c", PROJECT / "constraints.txt", *needs)


def _copy(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)


def _run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout
