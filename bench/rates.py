"""Measures the rates of convergence, and rewrites the figure and the table of docs/rates.md."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import matplotlib.pyplot as plt
import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

import condist
from condist import bandwidth

DOCS = Path(__file__).parents[1] / "docs"
SIZES = 4 ** np.arange(5, 11)
# With a constant of 1, windows at small n span the whole cube and the error has yet to fall.
CONSTANT = 0.5
# The finest wave is shorter than the narrowest window.
OCTAVES = 13

Floats = NDArray[np.float64]


class Case(NamedTuple):
    label: str
    exponent: float
    error: Callable[[int, np.random.Generator], float]


def wave(x: Floats, smoothness: float) -> Floats:
    """A periodic function of mean 0 within [-1, 1], with this Hölder exponent in each column.

    Weierstrass's series is that rough at every point, so the bias falls no faster than the theory
    allows. At 2, a cosine does the same for these estimators.
    """
    frequencies = 2.0 ** np.arange(1 if smoothness == 2 else OCTAVES)
    heights = frequencies**-smoothness
    terms = (a * np.cos(2 * np.pi * f * x + f) for a, f in zip(heights, frequencies, strict=True))
    return sum(terms).mean(axis=1) / heights.sum()


def lp_case(d: int, beta: float) -> Case:
    def wasserstein(n: int, rng: np.random.Generator) -> float:
        x, queries, t = rng.random((n, d)), rng.random((100, d)), np.linspace(-6, 6, 601)
        rule = bandwidth.lp_rate(n, d, beta)
        estimate = condist.lp_cdf(
            x,
            wave(x, beta) + rng.normal(size=n),
            queries,
            t,
            bandwidth=CONSTANT * rule.bandwidth,
            degree=rule.degree,
            threshold=bandwidth.lp_threshold(d, rule.degree, 1.0),
            fallback="zero",
            monotone=False,
        )
        truth = ndtr(t - wave(queries, beta)[:, None])
        return np.abs(estimate - truth).sum(axis=1).mean() * (t[1] - t[0])

    return Case(f"β={beta}, d={d}", bandwidth.lp_rate(1, d, beta).exponent, wasserstein)


def density_case(d: int, q: int, sx: float, sy: float | None = None) -> Case:
    """The separate rule, or without `sy` the joint one."""

    def rule(n: int) -> bandwidth.DensityRate:
        return bandwidth.separate_rate(n, d, q, sx, sy) if sy else bandwidth.joint_rate(n, d, q, sx)

    def truth(x: Floats, y: Floats) -> Floats:
        return 1 + wave(x, sx) * wave(y, sy or sx)

    def squared_error(n: int, rng: np.random.Generator) -> float:
        x, y = rng.random((n, d)), rng.random((n, q))
        pending = np.arange(n)
        while len(pending := pending[2 * rng.random(len(pending)) > truth(x[pending], y[pending])]):
            y[pending] = rng.random((len(pending), q))
        queries, points = rng.random((500, d)), rng.random((500, q))
        estimate = condist.periodic_density(
            x,
            y,
            queries,
            points,
            bandwidth_x=CONSTANT * rule(n).bandwidth_x,
            bandwidth_y=CONSTANT * rule(n).bandwidth_y,
            min_density=1.0,
            max_density=2.0,
            fallback="zero",
        )
        return np.mean((estimate - truth(queries, points)) ** 2)

    name = f"separate, sx={sx}, sy={sy}" if sy else f"joint, s={sx}"
    return Case(f"{name}, d={d}, q={q}", rule(1).exponent, squared_error)


PANELS = {
    "Wasserstein-1": [
        lp_case(d, beta) for d, beta in [(1, 0.5), (1, 1.5), (1, 2.5), (2, 0.5), (2, 2), (3, 1.5)]
    ],
    "Squared error": [
        density_case(1, 1, 2, 0.5),
        density_case(1, 2, 0.75, 2),
        density_case(1, 1, 1.5),
        density_case(2, 1, 2),
    ],
}


def mean_error(case: Case, n: int) -> float:
    rng = np.random.default_rng(n)
    repeats = int(np.clip(2**21 // n, 5, 60))
    return float(np.mean([case.error(n, rng) for _ in range(repeats)]))


def main() -> None:
    table = ["| Error | Case | Theory | Measured | Measured, last three sizes |", "|---" * 5 + "|"]
    figure, axes = plt.subplots(1, 2, figsize=(11, 4.6), layout="constrained")
    for ax, (measure, cases) in zip(axes, PANELS.items(), strict=True):
        for case in cases:
            errors = np.array([mean_error(case, int(n)) for n in SIZES])
            slope, late = (
                -np.polyfit(np.log(SIZES[k:]), np.log(errors[k:]), 1)[0] for k in (0, -3)
            )
            (dots,) = ax.loglog(SIZES, errors, "o", label=case.label)
            ax.loglog(SIZES, errors[-1] * (SIZES / SIZES[-1]) ** -case.exponent, c=dots.get_color())
            table.append(
                f"| {measure} | {case.label} | {case.exponent:.3f} | {slope:.3f} | {late:.3f} |"
            )
            print(table[-1], flush=True)
        ax.set(xlabel="rows, n", ylabel=measure)
        ax.legend(frameon=False, fontsize="small", loc="lower left")
    axes[0].set_title("Local polynomial CDF")
    axes[1].set_title("Periodic kernel density")
    figure.savefig(DOCS / "figures" / "rates.png", dpi=100)
    page = DOCS / "rates.md"
    text = re.sub(r"(?m)(^\|.*\n)+", "\n".join(table) + "\n", page.read_text("utf-8"), count=1)
    page.write_text(text, "utf-8")


if __name__ == "__main__":
    main()
