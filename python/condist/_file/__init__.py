"""`save` and `load`: a file that holds what a pickle does, and whose loading runs none of it."""

import os
from typing import Any

from . import archive, objects, values


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write an estimator, a `Conformal`, a `Distribution` or a `Synthesizer` to `path`.

    The file holds the training rows. If this fails, an earlier file at `path` stays as it was.

    Raises:
        TypeError: For what only pickle can hold, such as a subclass or a `Pipeline`.
    """
    target = archive.checked_path(path)
    archive.write(target, *values.encode(objects.describe(model)))


def load(path: str | os.PathLike[str]) -> Any:
    """Read what `save` wrote. No code from the file runs.

    Raises:
        ValueError: If the file is truncated, altered, inconsistent, oversized or of a later format.
    """
    source = archive.checked_path(path)
    with objects.blaming(f"cannot load {os.fspath(path)!r}", OSError):
        version, tree, arrays = archive.read(source)
        with objects.blaming("its contents are not valid"):
            return objects.build(values.decode(tree, arrays), version)
