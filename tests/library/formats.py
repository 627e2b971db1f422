"""What each earlier release stored: the script that made it, and its archive, unpacked."""

import functools
import runpy
import shutil
import tempfile
from pathlib import Path

from pages import ROOT

MADE = {n: runpy.run_path(str(ROOT / f"tests/format{n}/make.py")) for n in (1, 2, 3)}
_UNPACKED = tempfile.TemporaryDirectory()


@functools.cache
def fixtures(version):
    folder = Path(_UNPACKED.name, str(version))
    shutil.unpack_archive(ROOT / f"tests/format{version}/stored.zip", folder)
    return folder
