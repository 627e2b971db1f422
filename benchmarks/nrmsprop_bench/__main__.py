"""Entry point. It imports nothing of the extras until it can explain their absence."""

import sys

from nrmsprop_bench.errors import UserError, missing_extra


def main() -> None:
    try:
        _run_command()
    except UserError as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        sys.exit(f"error: {error}. Results that were already written are kept.")
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and "RESOURCE_EXHAUSTED" not in str(error):
            raise
        sys.exit(f"error: Out of memory. Use a smaller --batch-size, model or input. {error}")
    except KeyboardInterrupt:
        print("\nInterrupted. Run the same command to go on.", file=sys.stderr)
        sys.exit(130)


def _run_command() -> None:
    try:
        from nrmsprop_bench import cli, commands
        from nrmsprop_bench.machine import allocator, process
    except ModuleNotFoundError as error:
        raise missing_extra("bench", error.name) from error
    process.set_up()
    command = cli.parse(sys.argv[1:])
    if isinstance(command, commands.Training):  # Timings have the allocator as users have it.
        allocator.keep_freed_memory()
    command.run()


if __name__ == "__main__":
    main()
