"""Settings that act on the whole process. Programs make them, and the Python interface never."""

import io
import logging
import sys

import optuna


def set_up() -> None:
    # Orbax warns of each save that a kill cut off, and logs a traceback for each of its errors.
    logging.getLogger("absl").setLevel(logging.CRITICAL)
    logging.getLogger("asyncio").setLevel(logging.CRITICAL)
    sys.unraisablehook = _drop_late_callbacks
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A console may lack a name's letters.


def _drop_late_callbacks(unraisable: "sys.UnraisableHookArgs") -> None:
    """After one write of a checkpoint fails, TensorStore reports the others to a closed loop."""
    if str(unraisable.exc_value) != "Event loop is closed":
        sys.__unraisablehook__(unraisable)
