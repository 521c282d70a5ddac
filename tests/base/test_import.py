import os
import subprocess
import sys

from condist._base.native import available_instruction_sets


def run(code, **environment):
    return subprocess.run(
        [sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True
    )


def test_the_functions_load_neither_scikit_learn_nor_scipy():
    result = run(
        "import sys, condist\n"
        "condist.lp_quantile([0, 1], [0, 1], [0.5], [0.5], bandwidth=1)\n"
        "condist.periodic_density([0], [0], [0], [0], bandwidth_x=1, bandwidth_y=1)\n"
        "condist.bandwidth.lp_threshold(2, 1, 1)\n"
        "print(sorted({'sklearn', 'scipy', 'pandas', 'matplotlib', 'dask'} & set(sys.modules)))"
    )
    assert result.stdout.strip() == "[]", result.stderr


def test_show_config_reports_the_fastest_build_and_the_threads():
    result = run("import condist; condist.show_config()", CONDIST_ISA="", OMP_NUM_THREADS="3")
    lines = [" ".join(line.split()) for line in result.stdout.splitlines()]
    assert f"instruction set: {available_instruction_sets()[0]}" in lines, result.stderr
    assert "threads: 3" in lines


def test_an_unknown_instruction_set_is_refused():
    assert "ImportError: CONDIST_ISA must be" in run("import condist", CONDIST_ISA="mmx").stderr
