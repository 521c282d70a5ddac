"""Small series and panels that anyone can get, from R packages and by simulation."""

from dataclasses import replace

import numpy as np
from public_tables import data_set
from scipy.signal import lfilter
from tables import Table, from_arrays, from_frame

# Package, data set, response, group, numeric columns and categories.
PANELS = [
    ("geepack", "dietox", "Weight", "Pig", ["Time", "Start"], ["Evit", "Cu"]),
    ("AER", "Fatalities", "fatal", "state", ["year", "pop", "income", "beertax", "unemp"], []),
    ("mlmRev", "Exam", "normexam", "school", ["standLRT", "schavg"], ["sex", "schgend"]),
]
SOURCES = [("fpp2", "elecdaily"), *PANELS]


def daily_demand() -> Table:
    frame = data_set("fpp2", "elecdaily")
    frame = frame.assign(week=frame.index // 7, last_week=frame["Demand"].shift(7))
    x = ["WorkDay", "Temperature", "last_week"]
    return from_frame(frame, x, ["Demand"], split="later", group="week")


def slow_weather() -> Table:
    """Columns and errors that all wander, so that neighbours in time are neighbours in x."""
    shocks = np.random.default_rng(3).normal(size=(3000, 5))
    paths = lfilter([np.sqrt(1 - 0.95**2)], [1, -0.95], shocks, axis=0)
    table = from_arrays(paths[:, :4], np.sin(2 * paths[:, 0]) + paths[:, 1] + 0.5 * paths[:, 4])
    return replace(table, split="later", groups=np.arange(3000) // 100)


def shuffled_sites() -> Table:
    """Three columns identify a site, and each site has an effect that they do not explain."""
    rng = np.random.default_rng(4)
    site = rng.integers(80, size=2000)
    x = np.column_stack([rng.random((80, 3))[site], rng.random(2000)])
    noise = 0.5 * rng.normal(size=80)[site] + 0.2 * rng.normal(size=2000)
    table = from_arrays(x, 2 * x[:, 0] + np.sin(6 * x[:, 3]) + noise)
    return replace(table, split="groups", groups=site)


def dependent_tables() -> dict[str, Table]:
    tables = {"elecdaily": daily_demand(), "slow_weather": slow_weather()}
    for package, name, y, group, numbers, categories in PANELS:
        frame, x = data_set(package, name), numbers + categories
        # Caches go by name, and the public set splits some of these data sets at random.
        tables[f"{name} by {group}"] = from_frame(
            frame, x, [y], None, categories, split="groups", group=group
        )
    return tables | {"shuffled_sites": shuffled_sites()}
