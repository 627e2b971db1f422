"""Finding a user's function from `module:function`."""

import pkgutil
import sys
from pathlib import Path
from typing import Any

from nrmsprop_bench.errors import blamed_on, require


def resolve(kind: str, name: str) -> Any:
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # A console script does not look there by itself.
    with blamed_on(f"Cannot import {kind} {name!r}"):
        found = pkgutil.resolve_name(name)
    require(callable(found), f"The {kind} {name!r} must be a function.")
    return found
