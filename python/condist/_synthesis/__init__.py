"""Whole synthetic tables."""

from collections.abc import Sequence
from typing import Any, Self

from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from .._base import checks as check
from .._base.checks import Seed
from .._base.config import thread_count
from .._regressor import seeded
from .._regressor.progress import progress, silent
from .._regressor.training.context import Context, Recipe
from .._saving import restore_estimator, store
from .fit import SynthesizerFit
from .frames import read_frame, write_frame
from .training import train_table


class Synthesizer(BaseEstimator):
    """Draws new rows that resemble those of a pandas or polars frame of up to 256 columns.

    Each column is drawn given the ones before it in a chain. The rows give no formal privacy, and
    a saved `Synthesizer` holds the real ones.

    Args:
        categorical: Columns, by name or index, whose values are labels: numbers that have no
            order, or text that would be refused for looking like names, identifiers or numbers.
        n_jobs: Threads. The default is every usable core. Results do not depend on it.
        random_state: A seed or a NumPy generator for the fit. None is the same as 0.
        verbose: Whether to show progress bars, which needs the `progress` extra.
    """

    __module__ = "condist"  # which is what pickles then name

    def __init__(
        self,
        *,
        categorical: Sequence[int | str] | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.categorical = categorical
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, frame: Any) -> Self:
        """Learn the joint law of the frame's columns. If this fails, an earlier fit stays."""
        # In bench/draws.py, networks add little realism, and draw nearer to the training rows.
        context = Context(
            Recipe(network=False), seeded(self.random_state), thread_count(self.n_jobs), silent
        )
        form, rows = read_frame(frame, self.categorical)
        with progress(self.verbose, "Synthesizer.fit", rows.shape[1]) as tick:
            self._fit = train_table(form, rows, context, tick)
        return self

    def sample(self, n: int, rng: Seed = None) -> Any:
        """`n` new rows, with the library, columns and dtypes of the fitted frame.

        `rng` is a seed or a NumPy Generator. A pandas frame's index is not reproduced.
        """
        if not self.__sklearn_is_fitted__():
            raise NotFittedError("This Synthesizer is not fitted yet; call fit first.")
        fit, n, generator = self._fit, check.whole(n, "n"), check.generator(rng)
        check.output_size("n", n, len(fit.steps))
        with progress(self.verbose, "Synthesizer.sample", fit.ticks(n)) as tick:
            return write_frame(fit.form, fit.draw(n, generator, thread_count(self.n_jobs), tick))

    def __sklearn_is_fitted__(self) -> bool:
        return "_fit" in self.__dict__

    def __getstate__(self) -> dict[str, Any]:
        parameters = dict(self.__dict__)
        return store(parameters.pop("_fit", None)) | {"parameters": parameters}

    def __setstate__(self, state: dict[str, Any]) -> None:
        fit: SynthesizerFit | None
        fit, parameters = restore_estimator(type(self), state)
        self.__dict__ = parameters | ({"_fit": fit} if fit else {})
