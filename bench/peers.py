"""The forests and boosters: each fits a table and scores held-out rows."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from scores import DRAWS, LEVELS, crps, embed, energy
from tables import Table

Scores = dict[str, float]
Peer = Callable[[Table, Table], Scores]


def features(table: Table) -> np.ndarray:
    """Category codes, raw columns, and the sine and cosine of each periodic column."""
    columns = [c.cat.codes if c.dtype == "category" else c for _, c in table.x.items()]
    for name, period in table.x_periods.items():
        angle = 2 * np.pi * table.x[name] / period
        columns += [np.sin(angle), np.cos(angle)]
    return np.column_stack(columns).astype(float)


def quantile_forest(
    train: Table, test: Table, leaf: int, extra: bool = False, jobs: int = 1
) -> Scores:
    from quantile_forest import ExtraTreesQuantileRegressor, RandomForestQuantileRegressor

    forest = ExtraTreesQuantileRegressor if extra else RandomForestQuantileRegressor
    model = forest(200, min_samples_leaf=leaf, max_samples_leaf=leaf, random_state=0, n_jobs=jobs)
    model.fit(features(train), train.response)
    return {"score": crps(model.predict(features(test), quantiles=list(LEVELS)), test.response)}


def lightgbm(train: Table, test: Table, jobs: int = 1) -> Scores:
    from lightgbm import LGBMRegressor, early_stopping

    knots = [0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99]
    x, y, cut = features(train), train.response, len(train.x) // 8
    columns = []
    for level in knots:
        model = LGBMRegressor(
            objective="quantile", alpha=level, n_estimators=600, verbose=-1, n_jobs=jobs
        )
        stop = early_stopping(30, verbose=False)
        with warnings.catch_warnings():
            # Its replacement is missing from all but the newest releases.
            warnings.filterwarnings("ignore", "The argument 'eval_set' is deprecated")
            model.fit(x[cut:], y[cut:], eval_set=[(x[:cut], y[:cut])], callbacks=[stop])
        columns.append(model.predict(features(test)))
    rows = np.sort(np.column_stack(columns), axis=1)
    return {"score": crps(np.array([np.interp(LEVELS, knots, row) for row in rows]), test.response)}


def ngboost(train: Table, test: Table) -> Scores:
    from ngboost import NGBRegressor
    from scipy.stats import norm

    x, y, cut = features(train), train.response, len(train.x) // 8
    model = NGBRegressor(n_estimators=500, learning_rate=0.04, verbose=False, random_state=0)
    model.fit(x[cut:], y[cut:], x[:cut], y[:cut], early_stopping_rounds=30)
    fit = model.pred_dist(features(test), max_iter=model.best_val_loss_itr + 1).params
    law = norm(fit["loc"][:, None], fit["scale"][:, None])
    nll = -law.logpdf(test.y.to_numpy()).mean()
    return {"score": crps(law.ppf(LEVELS), test.response), "nll": float(nll)}


def vector_forest(train: Table, test: Table, leaf: int, extra: bool = False) -> Scores:
    """Draws from the leaves of a multi-output forest, for periodic and vector responses."""
    from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor

    forest = ExtraTreesRegressor if extra else RandomForestRegressor
    y, rng = train.y.to_numpy(), np.random.default_rng(0)
    model = forest(DRAWS, min_samples_leaf=leaf, random_state=0)
    model.fit(features(train), embed(y, train))
    draws = []
    leaves = (model.apply(features(table)).T for table in (train, test))
    for stored, asked in zip(*leaves, strict=True):
        order = np.argsort(stored)
        low, high = (np.searchsorted(stored[order], asked, side) for side in ("left", "right"))
        draws.append(y[order[rng.integers(low, high)]])
    return {"score": energy(np.array(draws), test.y.to_numpy(), train)}


def forests(function: Callable[..., Scores], leaves: Sequence[int]) -> dict[str, Peer]:
    return {
        f"{'extra_trees' if extra else 'forest'}_leaf{leaf}": partial(
            function, leaf=leaf, extra=extra
        )
        for extra in (False, True)
        for leaf in leaves
    }


SCALAR = forests(quantile_forest, (1, 5, 20)) | {"lightgbm": lightgbm, "ngboost": ngboost}
VECTOR = forests(vector_forest, (5, 20, 60))
