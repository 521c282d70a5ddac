"""The functions on rows that lie in Dask arrays, and fitted models applied to them."""

try:
    import dask.array  # noqa: F401
except ImportError as error:
    raise ImportError(
        "condist.dask needs Dask: run `pip install '.[dask]'` in condist's source folder"
    ) from error

from ._functions import lp_cdf, lp_mean, lp_quantile, periodic_density
from ._models import predict, sample

__all__ = ["lp_cdf", "lp_mean", "lp_quantile", "periodic_density", "predict", "sample"]
