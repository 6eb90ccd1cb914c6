"""Writing a file whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a draft beside `path`, which takes its place and permissions if the block succeeds."""
    target = path.resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"{path} cannot be written, as its folder is missing. Make it.")
    with TemporaryDirectory(prefix=".draft-", dir=target.parent) as folder:
        yield (draft := Path(folder, path.name))
        with draft.open("rb+") as file:  # or a power cut could leave the new name without its bytes
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
