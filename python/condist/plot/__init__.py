"""Pictures of a fitted model. They need matplotlib, which the `plot` extra installs.

Each takes an estimator, a Pipeline that ends in one or a fitted search, draws on `ax` or on a new
figure, and returns the axes.
"""

try:
    import matplotlib.pyplot  # noqa: F401
except ImportError as error:
    raise ImportError(
        "condist.plot needs matplotlib: run `pip install matplotlib`, or install condist's "
        "`plot` extra"
    ) from error

from ._centiles import centiles
from ._density import density
from ._diagnostics import calibration, relevance
from ._fan import fan

__all__ = ["calibration", "centiles", "density", "fan", "relevance"]
