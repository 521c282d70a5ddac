"""Other libraries, each on a job that it really does."""

import shutil
import subprocess
import tempfile
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import held_out
import numpy as np
import peers
from isolation import isolated
from public_tables import real_tables
from report import Page, duration, number, table, times
from samples import sample
from scipy.stats import norm
from threadpoolctl import threadpool_limits
from timing import race, timed

import condist
from condist._base.config import thread_count

COMMAND = "performance.py peers"
LIMIT = 150
# Name, seconds to select the bandwidths, and the densities of the held-out rows.
Selection = tuple[str, float, np.ndarray]


def select_condist(train: np.ndarray, test: np.ndarray) -> Selection:
    model = condist.KernelConditionalDensity(n_jobs=1)
    [(seconds, _)] = race(partial(model.fit, train[:, 1:], train[:, 0]), budget=0.5)
    density = model.predict_distribution(test[:, 1:]).pdf(test[:, 0])
    return "`KernelConditionalDensity`", seconds, density


def select_statsmodels(train: np.ndarray, test: np.ndarray) -> Selection:
    from statsmodels.nonparametric.kernel_density import KDEMultivariateConditional

    fit = partial(KDEMultivariateConditional, train[:, 0], train[:, 1:], "c", "cc", bw="cv_ml")
    with threadpool_limits(1):
        seconds, model = timed(fit)
    density = model.pdf(test[:, 0], test[:, 1:])
    return f"statsmodels {version('statsmodels')}, `cv_ml`", seconds, density


def select_np(train: np.ndarray, test: np.ndarray) -> Selection:
    if not (rscript := shutil.which("Rscript")):
        raise FileNotFoundError("Rscript is not on PATH")
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, name) for name in ("train.txt", "test.txt", "result.txt")]
        np.savetxt(paths[0], train)
        np.savetxt(paths[1], test)
        script = Path(__file__).with_name("np_bandwidths.R")
        subprocess.run([rscript, script, *paths], check=True, timeout=LIMIT)
        release, seconds, *density = paths[2].read_text().split()
    return f"R np {release}, `npcdensbw`", float(seconds), np.array(density, float)


def log_likelihood(density: np.ndarray) -> str:
    usable = density > 0
    if not usable.any():
        return "none: its search failed"
    mean = f"{np.log(density[usable]).mean():.3f}"
    return mean if usable.all() else f"{mean}, without {np.sum(~usable)} rows given 0 or NaN"


def bandwidths(page: Page, n: int) -> str:
    x, y, _ = sample(2 * n, 0, 2)
    halves = np.split(np.column_stack([y, x]), 2)
    rows, gains = [], {}
    for which, (train, test) in enumerate([halves, halves[::-1]], 1):
        found = [select_condist(train, test)]
        with page.attempt("statsmodels"):
            found.append(isolated(partial(select_statsmodels, train, test), LIMIT))
        with page.attempt("R np"):
            found.append(select_np(train, test))
        for k, (name, seconds, density) in enumerate(found):
            gain = seconds / found[0][1]
            rows.append([name, which, duration(seconds), times(gain), log_likelihood(density)])
            # A search that failed is no measure of the time that one takes.
            if k and (density > 0).any():
                gains.setdefault(name.split(",")[0], []).append(gain)
    results = "; ".join(f"{times(min(own))} over {name}" for name, own in gains.items())
    page.headline("Cross-validated bandwidths", f"on one thread, at least {results}")
    header = [f"{n:,} rows, 2 covariates, one thread", "Sample", "Time", "Over ours"]
    return table([*header, "Held-out log-likelihood"], rows)


def given_points(page: Page, n: int, m: int) -> str:
    rng, h = np.random.default_rng(0), n ** (-1 / 6)
    x = rng.normal(size=n)
    # lpcde applies its one bandwidth to standardised x.
    x = (x - x.mean()) / x.std(ddof=1)
    y, queries, grid = x / 2 + rng.normal(size=n), np.linspace(-1, 1, m), np.linspace(-1, 1, 19)
    truth = norm.pdf(grid, queries[:, None] / 2)
    keywords = {"bandwidth_x": h, "bandwidth_y": h, "period_x": None, "period_y": None}
    ours = partial(condist.periodic_density, x, y, queries, grid, grid=True, n_jobs=1, **keywords)
    calls: dict[str, Callable[[], np.ndarray]] = {"`periodic_density`": ours}
    with page.attempt("lpcde"):
        from lpcde import lpcde

        def theirs(points: np.ndarray = queries) -> np.ndarray:
            fits = (lpcde(x, y, grid, point, h, rbc=False, cov_flag="off") for point in points)
            return np.array([fit.estimate["est"] for fit in fits])

        theirs(queries[:1])
        calls[f"lpcde {version('lpcde')}, without standard errors"] = theirs
    with threadpool_limits(1):
        found = race(*calls.values(), budget=0.3)

    def error(estimate: np.ndarray) -> float:
        return np.sqrt(np.mean((estimate - truth) ** 2))

    rows = [
        [name, duration(seconds), times(seconds / found[0][0]), f"{error(got):.4f}"]
        for name, (seconds, got) in zip(calls, found, strict=True)
    ]
    header = [f"{n:,} rows, {m} × {len(grid)} points, one thread", "Time", "Over ours"]
    return table([*header, "Root mean squared error"], rows)


def boosters(page: Page, quick: bool) -> str:
    tables, rows = real_tables(), []
    for name in sorted(tables, key=lambda name: tables[name].x.size, reverse=not quick)[:2]:
        train, test = next(tables[name].splits())
        cores = thread_count(None)
        # NGBoost has no threads.
        for title, peer, threads in [
            ("LightGBM", partial(peers.lightgbm, jobs=cores), cores),
            ("NGBoost", peers.ngboost, 1),
        ]:
            with page.attempt(f"{title} on {name}"), threadpool_limits(threads):
                import_module(title.lower())  # before the clock starts
                ours = partial(held_out.fit_and_score, train, test, threads)
                found = race(ours, partial(peer, train, test), budget=0.6, pause=0.05)
                (seconds, own), (theirs, other) = found
                rows.append(
                    [
                        f"{name}, {len(train):,} × {train.x.shape[1]}",
                        f"{title} {version(title.lower())}",
                        threads,
                        duration(theirs),
                        duration(seconds),
                        times(theirs / seconds),
                        number(own / other["score"], ".3f"),
                    ]
                )
    header = ["Table", "Peer", "Threads", "Its time", "Ours", "Speed-up", "Our CRPS over its"]
    return table(header, rows, labels=2)


def run(page: Page, options: Namespace) -> None:
    quick = options.quick
    page.show(COMMAND, given_points(page, *((2000, 3) if quick else (20_000, 20))))
    page.write("boosters", COMMAND, boosters(page, quick))
    page.write("bandwidths", COMMAND, bandwidths(page, 40 if quick else 1000))
