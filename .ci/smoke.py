"""Imports the modules named on the command line in that order, and uses each one's threads."""

import importlib
import sys

import numpy as np

rng = np.random.default_rng(0)
x = rng.random((5000, 2))
y = x[:, 0] + 0.1 * rng.normal(size=len(x))
queries = rng.uniform(0.2, 0.8, (100, 2))


def predict(name: str) -> np.ndarray:
    module = importlib.import_module(name)
    if name == "lightgbm":
        return module.train({"verbose": -1}, module.Dataset(x, y), 40).predict(queries)
    if name == "sklearn.ensemble":
        return module.HistGradientBoostingRegressor(max_iter=40).fit(x, y).predict(queries)
    module.show_config()
    points = np.linspace(-1, 2, 60)
    density = module.periodic_density(
        x, y, queries, points, bandwidth_x=0.1, bandwidth_y=0.2, period_y=None, grid=True
    )
    median = module.lp_quantile(x, y, queries, 0.5, bandwidth=0.2, degree=2)[:, 0]
    return (median + density @ points / density.sum(axis=1)) / 2


# The second round runs each thread pool again after all the others have started.
for name in 2 * sys.argv[1:]:
    np.testing.assert_allclose(predict(name), queries[:, 0], atol=0.1, err_msg=name)
