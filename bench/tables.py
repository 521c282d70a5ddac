"""A benchmark table, its fixed splits, and the tables of a data folder."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

DATA_HELP = (
    "a folder of NAME.csv files, with a manifest.json that gives each NAME its x, y and "
    "categorical columns as lists, and its periodic ones as a mapping to their periods"
)


@dataclass
class Table:
    """Covariates, responses and periods by column name. Categories have category dtype.

    The `split` is "random", "later" or "groups". Fits are given the `groups` if `labelled`.
    """

    x: pd.DataFrame
    y: pd.DataFrame
    periods: dict[str, float] = field(default_factory=dict)
    split: str = "random"
    groups: np.ndarray | None = None
    labelled: bool = True

    def __len__(self) -> int:
        return len(self.x)

    @property
    def x_periods(self) -> dict[str, float]:
        return {c: p for c, p in self.periods.items() if c in self.x}

    @property
    def scalar(self) -> bool:
        """Whether the response is one number on the real line."""
        return self.y.shape[1] == 1 and self.y.columns[0] not in self.periods

    @property
    def response(self) -> np.ndarray:
        """Of shape (n,), or (n, q) for a vector."""
        y = self.y.to_numpy()
        return y[:, 0] if y.shape[1] == 1 else y

    def rows(self, index: np.ndarray | slice) -> "Table":
        groups = None if self.groups is None else self.groups[index]
        return replace(self, x=self.x.iloc[index], y=self.y.iloc[index], groups=groups)

    def splits(self) -> Iterator[tuple["Table", "Table"]]:
        """The (train, test) tables.

        "later" tests each of the last two fifths on all before it, and "groups" has three folds.
        "random" has five folds below 2,000 rows, and otherwise one 80/20 split.
        """
        n, rng = len(self), np.random.default_rng(0)
        if self.split == "later":
            for k in (3, 4):
                yield self.rows(slice(k * n // 5)), self.rows(slice(k * n // 5, (k + 1) * n // 5))
        elif self.split == "groups":
            names, group = np.unique(self.groups, return_inverse=True)
            fold = (rng.permutation(len(names)) % 3)[group]
            for k in range(3):
                yield self.rows(fold != k), self.rows(fold == k)
        elif self.split == "random":
            folds = np.array_split(rng.permutation(n), 5)
            for k in range(5 if n < 2000 else 1):
                yield self.rows(np.concatenate(folds[:k] + folds[k + 1 :])), self.rows(folds[k])
        else:
            raise ValueError(f"split must be 'random', 'later' or 'groups', not {self.split!r}")


def from_frame(
    frame: pd.DataFrame,
    x: Sequence[str],
    y: Sequence[str],
    periodic: dict[str, float] | None = None,
    categorical: Sequence[str] = (),
    *,
    split: str = "random",
    group: str | None = None,
    blanks: bool = False,
) -> Table:
    """Rows with a blank covariate are kept only with `blanks`."""
    frame = frame.dropna(subset=[*y] if blanks else [*x, *y])
    frame = frame.astype(dict.fromkeys(categorical, "category"))
    groups = None if group is None else frame[group].to_numpy()
    return Table(frame[x], frame[y].astype(float), periodic or {}, split, groups)


def from_arrays(x: np.ndarray, y: np.ndarray) -> Table:
    return Table(pd.DataFrame(x).add_prefix("x"), pd.DataFrame({"y": y}))


def two_branches() -> Table:
    """Two separate modes whose shares move with x: a shift by the mean smears them."""
    rng = np.random.default_rng(1)
    x = rng.random((5000, 2))
    sign = np.where(rng.random(5000) < 0.2 + 0.6 * x[:, 1], 1, -1)
    return from_arrays(x, sign * (1 + np.sin(3 * x[:, 0])) + 0.15 * rng.normal(size=5000))


def spread_only() -> Table:
    """One column sets the mean, another only the spread, and six are noise."""
    rng = np.random.default_rng(2)
    x = rng.random((5000, 8))
    noise = rng.gamma(2.0, size=5000) - 2
    return from_arrays(x, np.sin(6 * x[:, 0]) + (0.05 + 0.5 * x[:, 1]) * noise)


def manifest_tables(folder: Path, blanks: bool = False) -> dict[str, Table]:
    manifest = json.loads((folder / "manifest.json").read_text("utf-8"))
    return {
        name: from_frame(
            pd.read_csv(folder / f"{name}.csv"),
            m["x"],
            m["y"],
            m.get("periodic"),
            m.get("categorical", ()),
            split=m.get("split", "random"),
            group=m.get("group"),
            blanks=blanks,
        )
        for name, m in manifest.items()
    }


def folder_tables(folder: Path) -> dict[str, Table]:
    """Every file in the manifest, and two simulated tables."""
    return manifest_tables(folder) | {"two_branches": two_branches(), "spread_only": spread_only()}


def smallest(tables: dict[str, Table]) -> dict[str, Table]:
    """For a quick run: the two smallest scalar tables, and the smallest other one."""
    names = sorted(tables, key=lambda name: len(tables[name]))
    scalar, other = ([n for n in names if tables[n].scalar == kind] for kind in (True, False))
    return {name: tables[name] for name in scalar[:2] + other[:1]}
