"""condist under each instruction set that this machine can run, each in a process of its own."""

import functools
import multiprocessing
import os
import warnings
from concurrent.futures import ProcessPoolExecutor
from unittest import mock

import pytest

import condist
from condist._base.native import available_instruction_sets, core


def loaded_instruction_set():
    return core.instruction_set


class Build:
    """Has condist's functions as methods. Warnings stay in the other process."""

    def __init__(self, name):
        self.name = name

    @functools.cached_property
    def pool(self):
        context = multiprocessing.get_context("spawn")
        with mock.patch.dict(os.environ, CONDIST_ISA=self.name):
            pool = ProcessPoolExecutor(
                1, context, warnings.simplefilter, ("ignore", condist.SupportWarning)
            )
            assert pool.submit(loaded_instruction_set).result() == self.name
        return pool

    def __getattr__(self, name):
        if name not in condist.__all__:
            raise AttributeError(name)
        return lambda *a, **k: self.pool.submit(getattr(condist, name), *a, **k).result()


BUILDS = [Build(name) for name in available_instruction_sets()]
every_build = pytest.mark.parametrize("lib", BUILDS, ids=[build.name for build in BUILDS])
