"""Finding a published data set: below `--data-dir`, or by download."""

import logging
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

import pooch

from nrmsprop_bench import console
from nrmsprop_bench.errors import UserError, require

_TIMEOUT_SECONDS = 8


def cache_folder() -> Path:
    chosen = os.environ.get("NRMSPROP_BENCH_CACHE")
    return Path(chosen or pooch.os_cache("nrmsprop-bench")).expanduser()


def search(data_dir: Path, *patterns: str, depth: int = 2) -> Iterator[Path]:
    """Files that match a pattern, nearest first. `data_dir` may be such a file itself."""
    require(data_dir.exists(), f"--data-dir {data_dir} does not exist.")
    if data_dir.is_file():
        if any(data_dir.match(pattern) for pattern in patterns):
            yield data_dir
        return
    for level in range(depth + 1):
        for pattern in patterns:
            yield from filter(Path.is_file, sorted(data_dir.glob("*/" * level + pattern)))


def download(name: str, base_url: str, checksums: Mapping[str, str]) -> Path:
    """The cache folder that holds the files, each fetched once and verified."""
    folder = cache_folder() / name
    pooch.get_logger().setLevel(logging.WARNING)
    for file, checksum in checksums.items():
        if not (folder / file).exists():
            console.say(f"Downloading {base_url}{file}")
        try:
            pooch.retrieve(
                base_url + file,
                checksum,
                fname=file,
                path=folder,
                downloader=pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS),
            )
        except (OSError, ValueError) as error:
            cause = "its checksum is wrong" if type(error) is ValueError else _first_cause(error)
            addresses = "".join(f"\n  {base_url}{each}" for each in checksums)
            raise UserError(
                f"Cannot download {file}: {cause}. Put these files in {folder}, "
                f"or in a folder that you pass as --data-dir:{addresses}"
            ) from error
    return folder


def _first_cause(error: BaseException) -> BaseException:
    earlier = error.__cause__ or error.__context__
    return error if earlier is None else _first_cause(earlier)
