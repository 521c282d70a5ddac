"""Draws among values that have no order, or that follow rules, from the rows of a tree's leaf."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .._additive.screening import ranked
from .._base.checks import Floats, Indices

# With 12 rows in a leaf, wide tables of house sales were copied less but told apart more easily.
_LEAF_ROWS = 5
# A split must explain this many rows' variance, about as in Akaike's criterion. One that only
# follows noise makes draws copy their rows. From 1.2 to 1.7, ten tables fared about alike.
_SPLIT_COST = 1.5
_MOST_CLASSES = 48
_MOST_INDICATORS = 8


@dataclass(frozen=True)
class Feature:
    """A column as the tree sees it: by rank among `edges`, or as a table of its levels' codes."""

    column: int
    edges: Floats | None
    codes: Floats | None

    def __call__(self, rows: Floats) -> Floats:
        values = rows[:, self.column]
        if self.codes is not None:
            return self.codes[np.nan_to_num(values, nan=-1).astype(np.intp)]
        assert self.edges is not None
        return np.where(np.isnan(values), -1.0, np.searchsorted(self.edges, values))[:, None]


def _design(features: tuple[Feature, ...], rows: Floats) -> NDArray[np.float32]:
    parts = [np.zeros((len(rows), 1)), *(feature(rows) for feature in features)]
    return np.hstack(parts, dtype=np.float32)


@dataclass(frozen=True)
class Tree:
    """Node k has `values[starts[k] : starts[k + 1]]` if it is a leaf, whose children are -1."""

    features: tuple[Feature, ...]
    children: NDArray[np.int32]
    split: NDArray[np.int32]
    threshold: Floats
    starts: NDArray[np.int32]
    values: Floats

    def draw(self, rows: Floats, uniforms: Floats) -> Floats:
        x, node = _design(self.features, rows), np.zeros(len(rows), np.intp)
        moving = np.arange(len(rows))
        while len(moving := moving[self.children[node[moving], 0] >= 0]):
            at = node[moving]
            node[moving] = self.children[at, 1 * (x[moving, self.split[at]] > self.threshold[at])]
        sizes = np.diff(self.starts)[node]
        return self.values[self.starts[node] + (uniforms * sizes).astype(np.intp)]


def fit_tree(rows: Floats, known: list[int], levels: Indices, y: Floats, *, ordered: bool) -> Tree:
    """`levels` counts each column's labels, and is 0 for numbers. The rows are shuffled."""
    from sklearn.tree import DecisionTreeRegressor

    traits = _traits(y, ordered=ordered)
    features = tuple(_feature(rows[:, j], j, levels[j], traits) for j in known)
    x = _design(features, rows)
    grower = DecisionTreeRegressor(min_samples_leaf=_LEAF_ROWS, random_state=0).fit(x, traits)
    tree = grower.tree_
    children = np.column_stack([tree.children_left, tree.children_right])
    squares = tree.impurity * tree.n_node_samples
    merged = _pruned(children.tolist(), squares.tolist(), _SPLIT_COST * tree.impurity[0])
    kept, number = np.unique(merged, return_inverse=True)
    children, leaf = children[kept], number[grower.apply(x)]
    remains = (children >= 0) & (merged[children] == children)
    order = np.lexsort([y, leaf])
    return Tree(
        features,
        np.where(remains, number[children], -1).astype(np.int32),
        tree.feature[kept].astype(np.int32),
        tree.threshold[kept],
        np.searchsorted(leaf[order], np.arange(len(kept) + 1)).astype(np.int32),
        y[order],
    )


def _pruned(children: list[list[int]], squares: list[float], cost: float) -> Indices:
    """The node that stands for each: itself, or the ancestor that becomes a leaf.

    Children follow their parents. scikit-learn's own pruning takes quadratic time.
    """
    splits = [k for k, (left, _) in enumerate(children) if left >= 0]
    least, merged = squares.copy(), list(range(len(squares)))
    for k in reversed(splits):
        least[k] = min(squares[k], cost + sum(least[child] for child in children[k]))
    for k in splits:
        if merged[k] != k or least[k] == squares[k]:
            for child in children[k]:
                merged[child] = merged[k]
    return np.array(merged)


def _traits(y: Floats, *, ordered: bool) -> Floats:
    """What a split should separate: each value from the others, and numbers by rank too."""
    number, counts = np.unique(y, return_inverse=True, return_counts=True)[1:]
    if len(counts) <= _MOST_CLASSES:
        traits = np.eye(len(counts))[number]
    else:
        # A random projection of the indicators keeps their distances, at a bounded cost.
        size = len(counts), _MOST_CLASSES // 2
        traits = np.random.RandomState(0).standard_normal(size)[number] / np.sqrt(size[1])
    if ordered:
        rank = ranked(np.nan_to_num(y, nan=-np.inf)[:, None])
        traits = np.column_stack([traits, 0.7 * rank])
    return traits


def _feature(values: Floats, column: int, levels: int, traits: Floats) -> Feature:
    if not levels:
        distinct = np.unique(values[~np.isnan(values)])
        return Feature(column, distinct[1:] / 2 + distinct[:-1] / 2, None)
    if levels <= _MOST_INDICATORS:
        return Feature(column, None, np.eye(levels + 1))
    # Many levels are placed along the directions in which their rows' responses differ most.
    level = np.nan_to_num(values, nan=levels).astype(np.intp)
    sizes = np.bincount(level, minlength=levels + 1)[:, None]
    sums = np.column_stack([np.bincount(level, t - t.mean(), levels + 1) for t in traits.T])
    means = sums / np.maximum(sizes, 1)
    directions = np.linalg.eigh(means.T @ sums)[1][:, -3:]
    return Feature(column, None, means @ directions)
