"""The reference, written out from the docstrings so that any viewer of Markdown shows it."""

import inspect
import re
from types import ModuleType
from typing import Any

_SECTION = re.compile(r"^(Args|Attributes|Returns|Raises|Examples|References):\n", re.MULTILINE)
_ENTRY = re.compile(r"^([\w*]+): ", re.MULTILINE)


def of_module(module: ModuleType) -> str:
    names = sorted(
        (name for name in module.__all__ if callable(getattr(module, name))), key=str.lower
    )
    return "\n\n".join(of_object(name, getattr(module, name)) for name in names)


def of_object(name: str, thing: Any) -> str:
    """The examples are left to `help`."""
    text, *rest = _SECTION.split(inspect.getdoc(thing) or "")
    blocks = [f"### `{name}`", *([_call(name, thing)] if inspect.isfunction(thing) else []), text]
    for title, body in zip(rest[::2], rest[1::2], strict=True):
        body = inspect.cleandoc("\n" + body)
        if title in ("Args", "Attributes", "Raises"):
            _, *entries = _ENTRY.split(body)
            lead = "Raises " * (title == "Raises")
            pairs = zip(entries[::2], entries[1::2], strict=True)
            blocks.append("\n".join(f"- {lead}`{key}`: {' '.join(x.split())}" for key, x in pairs))
        elif title != "Examples":
            blocks.append(f"{title}: {' '.join(body.split())}")
    return "\n\n".join(block.strip() for block in blocks)


def _call(name: str, function: Any) -> str:
    signature = inspect.signature(function)
    bare = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
    return f"`{name}{signature.replace(parameters=bare, return_annotation=signature.empty)}`"
