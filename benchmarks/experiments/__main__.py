"""In a clone: python -m benchmarks.experiments --help"""

from collections.abc import Callable, Sequence
from typing import Any

import tyro

from nrmsprop_bench import UserError
from nrmsprop_bench.machine import process

from . import ablations, accelerator, docs, endless, lengths, nanogpt, ppo, published, suite

COMMANDS: dict[str, Callable[..., Any]] = {
    "suite": suite.main,
    "endless": endless.main,
    "lengths": lengths.main,
    "nanogpt": nanogpt.main,
    "ppo": ppo.main,
    "ablations": ablations.main,
    "accelerator": accelerator.main,
    "unpack": published.unpack,
    "publish": published.publish,
    "docs": docs.main,
}


def run(arguments: Sequence[str] | None = None) -> None:
    prog = "python -m benchmarks.experiments"
    tyro.extras.subcommand_cli_from_dict(COMMANDS, prog=prog, args=arguments)


if __name__ == "__main__":
    process.set_up()
    try:
        run()
    except UserError as error:
        raise SystemExit(f"error: {error}") from None
