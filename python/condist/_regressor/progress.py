"""The optional progress bar."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


def silent() -> None:
    """Reports nothing."""


@contextmanager
def progress(shown: bool, title: str, steps: int) -> Iterator[Callable[[], object]]:
    """Gives the function that reports one step. There may be fewer than `steps`."""
    if not shown:
        yield silent
        return
    from tqdm.auto import tqdm

    with tqdm(total=steps, desc=title) as bar:
        yield bar.update
        bar.update(bar.total - bar.n)
