"""Loads the fastest build of the C++ core that this processor can run."""

import importlib
import importlib.util
import os
from typing import TYPE_CHECKING

from .. import _cpu
from .binding import unbound

__all__ = ["available_instruction_sets", "core"]


def available_instruction_sets() -> list[str]:
    """The builds that are installed and that this processor can run, fastest first."""
    return [
        name
        for name in _cpu.instruction_sets()
        if importlib.util.find_spec(f"condist._core_{name}")
    ]


def _chosen_instruction_set() -> str:
    available = available_instruction_sets()
    if not available:
        raise ImportError("condist was built only for instruction sets that this processor lacks")
    chosen = os.environ.get("CONDIST_ISA") or available[0]
    if chosen not in available:
        raise ImportError(f"CONDIST_ISA must be one of {available} here, not {chosen!r}")
    return chosen


if TYPE_CHECKING:
    from .. import _core as core
else:
    with unbound():
        core = importlib.import_module(f"condist._core_{_chosen_instruction_set()}")
