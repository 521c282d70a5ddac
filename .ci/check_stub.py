"""Runs stubtest on the core's stub, against whichever build of the core this machine loads."""

import sys
from pathlib import Path

from mypy import stubtest

from condist._base.native import core

HERE = Path(__file__).parent
sys.modules["condist._core"] = core
options = ["condist._core", "--mypy-config-file", str(HERE.parent / "pyproject.toml")]
options += ["--allowlist", str(HERE / "stubtest-allowlist.txt")]
sys.exit(stubtest.test_stubs(stubtest.parse_options(options)))
