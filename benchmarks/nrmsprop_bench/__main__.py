"""Entry point. It imports nothing of the extras until it can explain their absence."""

import sys

from nrmsprop_bench import allocator
from nrmsprop_bench.errors import UserError, missing_extra


def main() -> None:
    allocator.keep_freed_memory()
    try:
        _run_command()
    except UserError as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        sys.exit(f"error: {error}. Results that were already written are kept.")
    except KeyboardInterrupt:
        print("\nInterrupted. Run the same command to go on.", file=sys.stderr)
        sys.exit(130)


def _run_command() -> None:
    try:
        from nrmsprop_bench import cli
        from nrmsprop_bench.training import checkpoints
    except ModuleNotFoundError as error:
        raise missing_extra("bench", error.name) from error
    checkpoints.silence_orbax()
    cli.run(sys.argv[1:])


if __name__ == "__main__":
    main()
