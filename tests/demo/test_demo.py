import re
import subprocess
import sys

import matplotlib.pyplot as plt
import pytest

from condist import demo

WITHOUT_EXTRAS = """
import runpy, sys

class Absent:
    def find_spec(self, name, *_):
        if name in ("pandas", "polars", "pyarrow", "matplotlib", "tqdm", "dask"):
            raise ModuleNotFoundError(name)

sys.meta_path.insert(0, Absent())
runpy.run_module("condist.demo", run_name="__main__")
"""


def test_it_needs_no_extras_and_beats_ignoring_x():
    run = subprocess.run([sys.executable, "-c", WITHOUT_EXTRAS], capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (0, "")
    ours, blind = (
        [float(score) for score in re.findall(rf"{name} +([\d.]+)", run.stdout)]
        for name in ("DistributionRegressor", "ignoring season and hour")
    )
    assert [a < b for a, b in zip(ours, blind, strict=True)] == [True, True]


def test_no_day_is_shared_between_the_parts():
    day = demo.load_weather().day
    parts = [set(day[rows]) for rows in demo.split_days(day)]
    assert all(parts)
    assert sum(map(len, parts)) == len(set.union(*parts)) == len(set(day))


def test_plots_are_saved_when_there_is_no_display(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("Agg")
    demo.main(["--plot"])
    assert plt.imread("condist-demo.png").std() > 0.05


@pytest.mark.parametrize("target", ["absent/plots.png", "plots.txt"])
def test_a_bad_file_is_refused_at_once(target, tmp_path, capsys):
    with pytest.raises(SystemExit):
        demo.main(["--plot", str(tmp_path / target)])
    out, error = capsys.readouterr()
    assert not out
    assert "--plot:" in error
