"""What cpp/bindings/ exports, from whichever build `_native` loads."""

from collections.abc import Callable, Sequence
from enum import Enum
from typing import TypeAlias, type_check_only

import numpy as np
from numpy.typing import ArrayLike, NDArray

_Floats: TypeAlias = NDArray[np.float64]
_Indices: TypeAlias = NDArray[np.intp]
_Valid: TypeAlias = NDArray[np.uint8]
_Answers: TypeAlias = tuple[_Floats, _Valid]
_Totals: TypeAlias = tuple[int, float, float, bool, list[float], list[float]]
_Reply: TypeAlias = tuple[_Floats, _Floats]
_Carrier: TypeAlias = Callable[[_Floats], _Reply]

@type_check_only
class _Meta(type): ...

@type_check_only
class _Bound(metaclass=_Meta):
    def __init__(self, *args: object, **kwargs: object) -> None: ...

@type_check_only
class _Whole:
    def __index__(self) -> int: ...
    def __int__(self) -> int: ...

# module.cpp

instruction_set: str
compiler: str

def openmp_threads() -> int: ...
def set_core_budget(cores: int, /) -> None: ...

# bind_functions.cpp

MAX_DEGREE: int
MAX_TERMS: int
MAX_PERIODS_PER_BANDWIDTH: float

class Kernel(_Whole, Enum):
    box = ...
    epanechnikov = ...
    biweight = ...
    triweight = ...

class Fallback(_Whole, Enum):
    widen = ...
    zero = ...
    nan = ...

class Rows(_Bound):
    def __init__(
        self,
        x: ArrayLike,
        y: ArrayLike,
        weight: ArrayLike | None,
        period: ArrayLike,
        period_y: ArrayLike = ...,
        categorical: int = 0,
        sorted: bool = True,
        numbered: bool = False,
        threads: int = 1,
    ) -> None: ...

class LpOptions(_Bound):
    @property
    def bandwidth(self) -> list[float]: ...
    def __init__(
        self,
        bandwidth: ArrayLike,
        degree: int,
        kernel: Kernel,
        threshold: float | None = None,
        fallback: Fallback = ...,
        mismatch: Sequence[float] = ...,
        min_rows: float = 0.0,
        threads: int = 1,
    ) -> None: ...

class DensityOptions(_Bound):
    @property
    def bandwidth_x(self) -> list[float]: ...
    def __init__(
        self,
        bandwidth_x: ArrayLike,
        bandwidth_y: ArrayLike,
        kernel: Kernel,
        min_density: float,
        max_density: float,
        grid: bool,
        fallback: Fallback,
        threads: int,
    ) -> None: ...

class SparseWeights(_Bound):
    @property
    def weights(self) -> _Floats: ...
    @property
    def positions(self) -> _Indices: ...
    @property
    def starts(self) -> _Indices: ...
    @property
    def min_eigenvalue(self) -> _Floats: ...
    @property
    def valid(self) -> _Valid: ...

def all_within(values: _Floats, low: float, high: float, /) -> bool: ...
def rows_near(
    x: _Floats, queries: _Floats, bandwidth: list[float], period: list[float], threads: int, /
) -> _Indices: ...
def lp_weights(
    rows: Rows, queries: _Floats, options: LpOptions, max_entries: int, /
) -> SparseWeights: ...
def lp_mean(rows: Rows, queries: _Floats, options: LpOptions, /) -> _Answers: ...
def lp_cdf(
    rows: Rows, queries: _Floats, points: _Floats, monotone: bool, options: LpOptions, /
) -> _Answers: ...
def lp_quantile(
    rows: Rows, queries: _Floats, levels: _Floats, options: LpOptions, /
) -> _Answers: ...
def periodic_density(
    rows: Rows, queries: _Floats, points: _Floats, options: DensityOptions, /
) -> _Answers: ...

# bind_partitions.cpp

def totals(rows: Rows, /) -> _Totals: ...
def merge_totals(first: _Totals, second: _Totals, /) -> _Totals: ...
def partition(
    x: _Floats,
    y: _Floats,
    weight: _Floats | None,
    period: ArrayLike,
    period_y: ArrayLike,
    totals: _Totals,
    sorted: bool,
    threads: int,
    /,
) -> Rows: ...
def needs_ranks(request: _Floats, /) -> bool: ...
def lp_reply(part: Rows, queries: _Floats, options: LpOptions, request: _Floats, /) -> _Reply: ...
def density_reply(
    part: Rows, queries: _Floats, points: _Floats, options: DensityOptions, request: _Floats, /
) -> _Reply: ...
def drive_lp_mean(
    whole: Rows, queries: _Floats, origin: float, options: LpOptions, carrier: _Carrier, /
) -> _Answers: ...
def drive_lp_cdf(
    whole: Rows,
    queries: _Floats,
    points: _Floats,
    monotone: bool,
    options: LpOptions,
    carrier: _Carrier,
    /,
) -> _Answers: ...
def drive_lp_quantile(
    whole: Rows, queries: _Floats, levels: _Floats, options: LpOptions, carrier: _Carrier, /
) -> _Answers: ...
def drive_density(
    whole: Rows, queries: _Floats, points: _Floats, options: DensityOptions, carrier: _Carrier, /
) -> _Answers: ...

# bind_laws.cpp

class Axis(_Bound):
    def __init__(
        self,
        period: float,
        low: float,
        high: float,
        inner_low: float,
        inner_high: float,
        whole: bool,
    ) -> None: ...

class Quantity(_Whole, Enum):
    cdf = ...
    ccdf = ...
    logcdf = ...
    logccdf = ...
    icdf = ...
    iccdf = ...
    upper_mean = ...
    last_atom = ...
    reversed_cdf = ...
    reversed_ccdf = ...
    reversed_logcdf = ...
    reversed_logccdf = ...
    reversed_icdf = ...
    reversed_iccdf = ...
    reversed_upper_mean = ...
    reversed_last_atom = ...
    pdf = ...
    logpdf = ...
    pmf = ...
    log_likelihood = ...
    draw = ...
    crps = ...
    hdr_level = ...
    node = ...
    node_weight = ...
    node_count = ...
    mean = ...
    variance = ...
    mode = ...
    effective_size = ...
    supported = ...

class JointQuantity(_Whole, Enum):
    logpdf = ...
    log_pmf = ...
    log_likelihood = ...
    from_uniform = ...
    to_uniform = ...

class Blocks(_Bound):
    def __init__(
        self, block: ArrayLike, leaving: ArrayLike, buffer: int, correlation: float
    ) -> None: ...

class LeftOut(_Bound):
    def __init__(self, blocks: Blocks, own: ArrayLike) -> None: ...

class LawSource(_Bound): ...

class WindowLaws(LawSource):
    def __init__(
        self,
        rows: Rows,
        queries: _Floats,
        options: LpOptions,
        widths: ArrayLike,
        tail: float,
        left_out: LeftOut | None = None,
    ) -> None: ...

class Laws(_Bound):
    def __init__(
        self, source: LawSource, axes: Sequence[Axis], kernel: Kernel, budget: int
    ) -> None: ...
    @property
    def source(self) -> LawSource: ...
    def given(self, leading: _Floats, budget: int, /) -> Laws: ...
    def read(
        self,
        chosen: _Indices,
        coordinate: int,
        quantity: Quantity,
        arguments: _Floats,
        threads: int,
        /,
    ) -> _Floats: ...
    def read_joint(
        self, chosen: _Indices, quantity: JointQuantity, points: _Floats, threads: int, /
    ) -> _Floats: ...
    def marginal_crps(self, y: _Floats, threads: int, /) -> _Answers: ...
    def regions(
        self, chosen: _Indices, coordinate: int, level: float, threads: int, /
    ) -> list[_Floats]: ...

class LeftOutDensities(_Bound):
    @property
    def kernels(self) -> _Floats: ...
    @property
    def tail(self) -> _Floats: ...
    @property
    def supported(self) -> _Floats: ...

def left_out_densities(
    rows: Rows,
    queries: _Floats,
    y: _Floats,
    tie_widths: _Floats,
    options: LpOptions,
    widths: Sequence[float],
    axes: Sequence[Axis],
    left_out: LeftOut,
    /,
) -> LeftOutDensities: ...
def group_rows(rows: ArrayLike, /) -> tuple[_Indices, _Indices]: ...

# bind_curves.cpp

class Knots(_Bound):
    def __init__(self, column: int, at: _Floats, period: float, discrete: bool, /) -> None: ...

class Curve(_Bound):
    def __init__(self, knots: Knots, outputs: _Indices, values: _Floats, /) -> None: ...

class Curves(_Bound):
    def __init__(self, curves: Sequence[Curve], columns: int, width: int, /) -> None: ...
    def apply(self, x: _Floats, threads: int, /) -> _Floats: ...

class ColumnTerms(_Bound):
    def __init__(self, knots: Knots, values: _Floats, /) -> None: ...

class AdditiveDesign(_Bound):
    def __init__(self, columns: Sequence[ColumnTerms], x: _Floats, /) -> None: ...
    def gram(self, weight: _Floats, threads: int, /) -> _Floats: ...
    def project(self, values: _Floats, threads: int, /) -> _Floats: ...
    def apply(self, coefficients: _Floats, threads: int, /) -> _Floats: ...
    def leverage(self, covariance: _Floats, threads: int, /) -> _Floats: ...

class Posterior(_Bound):
    def __init__(
        self, products: _Floats, means: _Floats, total: float, variances: _Floats, /
    ) -> None: ...
    def solve(self, moments: _Floats, /) -> _Floats: ...
    def freedom(self, threads: int, /) -> _Floats: ...
    def covariance(self, threads: int, /) -> _Floats: ...

# bind_location.cpp

class Metric(_Bound):
    def __init__(self, matrix: _Floats, decay: float, spike: float, derived: int = 0) -> None: ...

class Exclusions(_Bound):
    def __init__(
        self,
        point: ArrayLike,
        block: ArrayLike,
        leaving: _Floats,
        values: _Floats,
        point_weight: _Floats,
        buffer: int,
    ) -> None: ...

class NeighbourIndex(_Bound):
    def __init__(
        self,
        points: _Floats,
        weight: _Floats,
        values: _Floats,
        metric: _Floats,
        threads: int,
        exclusions: Exclusions | None = None,
    ) -> None: ...

def nearest_others(points: _Floats, threads: int) -> _Indices: ...

class Gradient(_Bound):
    @property
    def loss(self) -> float: ...
    @property
    def decay(self) -> float: ...
    @property
    def spike(self) -> float: ...
    @property
    def form(self) -> _Floats: ...

class LocationGradient(Gradient):
    @property
    def ridge(self) -> _Floats: ...

class HeldOutQueries(_Bound):
    def __init__(self, block: ArrayLike, version: ArrayLike, versions: int) -> None: ...

class LocalEstimates(_Bound):
    @property
    def values(self) -> _Floats: ...
    @property
    def variance(self) -> _Floats: ...
    @property
    def nearest(self) -> _Floats: ...

class LocalRegression(_Bound):
    def __init__(
        self,
        metric: Metric,
        neighbours: int,
        linear: int,
        curved: int,
        ridge: _Floats,
        kriging: bool,
    ) -> None: ...
    def predict(
        self, index: NeighbourIndex, queries: _Floats, held_out: HeldOutQueries | None, threads: int
    ) -> LocalEstimates: ...
    def gradient(
        self,
        index: NeighbourIndex,
        queries: _Floats,
        held_out: HeldOutQueries,
        truth: _Floats,
        importance: _Floats,
        softness: float,
        threads: int,
    ) -> LocationGradient: ...

# bind_network.cpp

class Networks(_Bound):
    def __init__(self, inputs: int, targets: int, weights: NDArray[np.float32]) -> None: ...
    def predict(self, x: _Floats, threads: int) -> _Floats: ...

def network_size(inputs: int, targets: int) -> int: ...
def train_networks(
    x: _Floats,
    targets: _Floats,
    cell: _Floats,
    relevance: _Floats,
    order: _Indices,
    importance: _Floats,
    judging: _Floats,
    normals: _Floats,
    steps: int,
    batch: int,
    decay: float,
    threads: int,
) -> NDArray[np.float32]: ...

# bind_shape.cpp

def mixed_laws(
    sources: Sequence[LawSource], starts: _Indices, law: _Indices, share: _Floats
) -> LawSource: ...

class Transform(_Bound):
    def __init__(
        self,
        first: float,
        step: float,
        table: _Floats,
        axis: Axis,
        least_width: float,
        spread: float,
    ) -> None: ...

class Adjustment(_Bound):
    def __init__(self, shift: float, stretch: float, scaling: float) -> None: ...
    @property
    def shift(self) -> float: ...
    @property
    def stretch(self) -> float: ...
    @property
    def scaling(self) -> float: ...

SCORE_STEP: float
EDGE_SCORE: float
FAR_SCORE: float

class Mass(_Bound):
    def __init__(
        self, values: _Floats, widths: _Floats, weights: _Floats, local_share: float
    ) -> None: ...

class Pooled(_Bound):
    def __init__(
        self,
        errors: _Floats,
        lower_tail: _Floats,
        upper_tail: _Floats,
        follows_centre: bool,
        stretch: float,
        shift: float,
        local_share: float,
        broad_share: float,
        axis: Axis,
        masses: Sequence[Mass],
        support: _Floats,
    ) -> None: ...

class Shape(_Bound):
    def __init__(
        self,
        metric: Metric,
        neighbours: int,
        adjustments: Sequence[Adjustment],
        smoothness: float,
        tail_rows: float,
        twin_rows: float = ...,
        block_correlation: float = 0.0,
        pooled: Pooled | None = None,
    ) -> None: ...

class Positions(_Bound):
    def __init__(
        self,
        points: _Floats,
        centre: _Floats,
        log_scale: _Floats,
        block: _Indices | None = None,
        skew: _Floats | None = None,
        logits: _Floats | None = None,
    ) -> None: ...

class ShapeGradient(Gradient):
    @property
    def adjustment(self) -> Adjustment: ...

class Donors(_Bound):
    def __init__(
        self,
        positions: Positions,
        weight: _Floats,
        leaving: _Floats,
        buffer: int,
        y: _Floats,
        transformed: _Floats,
        mass: _Floats,
        transforms: Sequence[Transform],
        metric: _Floats,
        threads: int,
    ) -> None: ...
    def gradient(
        self,
        shape: Shape,
        queries: Positions,
        truth: _Floats,
        directions: _Floats | None,
        importance: _Floats,
        threads: int,
    ) -> ShapeGradient: ...
    def laws(
        self,
        shape: Shape,
        queries: Positions,
        centre_variance: _Floats | None = None,
        remoteness: _Floats | None = None,
        offset: _Floats | None = None,
        extra_spread: _Floats | None = None,
    ) -> LawSource: ...
    def weights(self, shape: Shape, points: _Floats, threads: int) -> tuple[_Indices, _Floats]: ...
