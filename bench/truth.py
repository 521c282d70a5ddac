"""Compares means, centiles and tails with those of known laws, for docs/accuracy.md."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import report
from held_out import run_all
from known_laws import BOOKS, GROWTH, NOISES, Book
from report import Page
from scipy import stats
from scores import geometric_mean
from sklearn.compose import make_column_transformer
from sklearn.linear_model import TweedieRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, SplineTransformer

from condist import DistributionRegressor

CENTILES = np.array([0.004, 0.02, 0.09, 0.25, 0.5, 0.75, 0.91, 0.98, 0.996])
TAIL_CHANCES = np.array([1e-3, 1e-4])
GROWTH_ROWS, TAIL_ROWS = 7000, 8000
SEEDS = (0, 1)
# A quick run has one seed, and this many times fewer rows.
QUICK_DIVISOR = 10

Trial = Callable[[int, int], dict[str, Any]]  # of the rows and the seed


def fit(x: Any, y: np.ndarray, seed: int = 0) -> DistributionRegressor:
    return DistributionRegressor(random_state=seed, n_jobs=1).fit(x, y)


def repeat(trials: dict[str, tuple[Trial, int]], quick: bool, page: Page) -> dict[str, dict]:
    """By law, each measure with a row per seed. A law that fails at any seed is left out."""
    seeds, divisor = (SEEDS[:1], QUICK_DIVISOR) if quick else (SEEDS, 1)
    jobs = {
        name: partial(over_seeds, trial, rows // divisor, seeds)
        for name, (trial, rows) in trials.items()
    }
    return run_all(jobs, page)


def over_seeds(trial: Trial, rows: int, seeds: Sequence[int]) -> dict[str, np.ndarray]:
    runs = [trial(rows, seed) for seed in seeds]
    return {key: np.array([run[key] for run in runs]) for key in runs[0]}


def glm_mean(x: pd.DataFrame, y: np.ndarray, new: pd.DataFrame) -> np.ndarray:
    """A spline GLM with a log link, its penalty cross-validated."""
    kinds = [c for c in x if x[c].dtype == "category"]
    terms = make_column_transformer(
        (OneHotEncoder(), kinds), remainder=SplineTransformer(4, 2, knots="quantile")
    )
    penalties = {"alpha": [3e-3, 1e-2, 3e-2, 1e-1]}
    glm = GridSearchCV(TweedieRegressor(power=1.3, link="log"), penalties, cv=3)
    return make_pipeline(terms, glm).fit(x, y / y.mean()).predict(new) * y.mean()


def mean_trial(book: Callable[..., Book], rows: int, seed: int) -> dict[str, Any]:
    rng = np.random.default_rng(seed)
    (x, y, _), (new, _, true) = book(rows, rng), book(5000, rng)
    ours, theirs = fit(x, y, seed).predict(new), glm_mean(x, y, new)
    error, peer = (np.abs(found - true).mean() / true.mean() for found in (ours, theirs))
    return {"miss": ours.mean() / theirs.mean() - 1, "error": error, "peer": peer}


def means(quick: bool, page: Page) -> list[str]:
    trials = {book.__name__: (partial(mean_trial, book), rows) for book, rows in BOOKS.items()}
    rows, misses, ratios = [], [], []
    for name, found in repeat(trials, quick, page).items():
        misses.append(max(found["miss"], key=abs))
        ratios.append(geometric_mean(found["error"] / found["peer"]))
        errors = (f"{found[key].mean():.1%}" for key in ("error", "peer"))
        rows.append([name, f"{misses[-1]:+.1%}", *errors, f"{ratios[-1]:.2f}"])
    return [
        f"Totals are off by up to **{max(map(abs, misses), default=np.nan):.1%}**. "
        f"The error is **{geometric_mean(ratios):.2f}** of the GLM's.",
        report.table(["Book", "Worst miss of the total", "Error", "The GLM's", "Ratio"], rows),
    ]


def spline_centiles(age: np.ndarray, y: np.ndarray, new: np.ndarray, knots: int) -> np.ndarray:
    """Quantile regression on splines in the cube root of age."""
    from statsmodels.regression.quantile_regression import QuantReg

    splines = SplineTransformer(knots).fit(np.cbrt(age)[:, None])
    known, asked = (splines.transform(np.cbrt(a)[:, None]) for a in (age, new))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Maximum number of iterations")
        return np.column_stack([asked @ QuantReg(y, known).fit(p).params for p in CENTILES])


def turns(curves: np.ndarray) -> np.ndarray:
    signs = np.sign(np.diff(curves, axis=0))
    return (signs[1:] * signs[:-1] < 0).sum(axis=0)


def centile_trial(law: Callable[..., np.ndarray], rows: int, seed: int) -> dict[str, Any]:
    rng, new = np.random.default_rng(seed), np.linspace(0.1, 20.5, 1000)
    age = (21 * rng.random(rows) ** 1.4).round(2)
    y = law(age, rng.normal(size=rows).clip(-4.5, 4.5)).round(2)
    true = law(new[:, None], stats.norm.ppf(CENTILES))
    ours = fit(age[:, None], y).predict(new[:, None], quantiles=CENTILES)
    found = [ours, *(spline_centiles(age, y, new, knots) for knots in (8, 14))]
    squares = [((curves - true) ** 2).mean(axis=0) for curves in found]
    return {"squares": squares, "turns": (turns(ours) - turns(true)).max()}


def centiles(quick: bool, page: Page) -> list[str]:
    trials = {law.__name__: (partial(centile_trial, law), GROWTH_ROWS) for law in GROWTH}
    rows, ratios, extra = [], [], []
    for name, found in repeat(trials, quick, page).items():
        ours, *theirs = np.sqrt(found["squares"].mean(axis=0))
        own = ours / min(theirs, key=geometric_mean)
        ratios += list(own)
        extra.append(found["turns"].max())
        rows.append([name, *(f"{ratio:.2f}" for ratio in own), extra[-1]])
    return [
        f"The error is **{geometric_mean(ratios):.2f}** of the splines', with up to "
        f"**{max(extra, default=np.nan)}** extra turns.",
        report.table(["Law", *(f"{100 * level:g}%" for level in CENTILES), "Extra turns"], rows),
    ]


def tail_trial(noise: Any, rows: int, seed: int) -> dict[str, Any]:
    rng = np.random.default_rng(seed)
    x = rng.random((rows + 500, 3))
    centre, scale = np.sin(6 * x[:, :1]), 0.3 + x[:, 1:2]
    y = (centre + scale * noise.rvs((rows + 500, 1), random_state=rng)).ravel()
    found = fit(x[:rows], y[:rows]).predict(x[rows:], quantiles=1 - TAIL_CHANCES)
    beyond = noise.logsf((found - centre[rows:]) / scale[rows:])
    # Capped, so that a few rows far out in a light tail cannot carry the mean.
    return {"miss": np.abs(beyond - np.log(TAIL_CHANCES)).clip(max=7).mean(axis=0)}


def tails(quick: bool, page: Page) -> list[str]:
    trials = {name: (partial(tail_trial, noise), TAIL_ROWS) for name, noise in NOISES.items()}
    found = repeat(trials, quick, page)
    factors = {name: np.exp(own["miss"].mean(axis=0)) for name, own in found.items()}
    factors["**Mean**"] = [geometric_mean(own) for own in zip(*factors.values(), strict=True)]
    header = ["Noise", *(f"{100 * (1 - chance):g}%" for chance in TAIL_CHANCES)]
    return [
        report.table(header, [[name, *map(report.times, own)] for name, own in factors.items()])
    ]


MEASURES = {measure.__name__: measure for measure in (means, centiles, tails)}


def main() -> None:
    parser = report.parser(__doc__)
    parser.add_argument("--only", nargs="+", default=list(MEASURES), choices=MEASURES)
    options = parser.parse_args()
    page = Page("accuracy.md", options.quick)
    for name in options.only:
        page.write(name, f"truth.py --only {name}", *MEASURES[name](options.quick, page))


if __name__ == "__main__":
    main()
