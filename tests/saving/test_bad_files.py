"""A damaged or crafted file is a ValueError that names the cause."""

import io
import json
import pickle
import struct
import zipfile
from pathlib import Path

import numpy as np
import pytest
from fuzzing import contents, places, sealed, unpacked
from models import run_python

import condist
from condist._file import archive
from condist._saving import FORMAT_VERSION

WINDOWS, REGRESSOR = "KernelConditionalDensity, real, model", "DistributionRegressor, zeros, model"
HELD_OUT = "KernelConditionalDensity, groups, held out"
CONFORMAL = "LocalPolynomialCDF, real, Conformal"


def sample(name=WINDOWS):
    path = Path(__file__).parents[1] / f"fixtures/format_{FORMAT_VERSION}.zip"
    with zipfile.ZipFile(path) as files:
        return files.read(name)


@pytest.fixture
def refused(tmp_path):
    def check(data, message):
        (tmp_path / "model").write_bytes(data)
        with pytest.raises(ValueError, match=f"cannot load '.*model': .*({message})"):
            condist.load(tmp_path / "model")

    return check


@pytest.fixture
def members():
    return contents(unpacked(sample()))


def test_a_file_written_from_the_manual_opens(members, tmp_path):
    (tmp_path / "model").write_bytes(sealed(members))
    assert condist.load(tmp_path / "model").n_features_in_ == 3


def test_a_truncated_file(refused):
    data = sample()
    for size in [*range(0, len(data), 199), len(data) - 1]:
        refused(data[:size], "truncated")


def test_another_kind_of_file(refused):
    refused(pickle.dumps(1), "is a pickle")
    refused(b"a,b\n1,2\n", "not a file that condist.save wrote")
    np.savez(data := io.BytesIO(), x=[1])
    refused(data.getvalue(), "no header.json")


def test_an_altered_file(refused, members):
    refused(sample().replace(b"epanechnikov", b"epanechnikow"), "model.json is damaged")
    digest = json.loads(zipfile.ZipFile(io.BytesIO(sealed(members))).read("header.json"))["sha256"]
    for name, member in members.items():
        altered = members | {name: member[:-1] + bytes([member[-1] ^ 1])}
        refused(sealed(altered, sha256=digest), "altered|not a plain array")
        refused(sealed({k: v for k, v in members.items() if k != name}, sha256=digest), "altered")
    refused(sealed(members | {"run.py": b""}), "a member too many")


@pytest.mark.parametrize("version", [FORMAT_VERSION + 1, 0, "2", 2.0, None])
def test_another_version(refused, version):
    refused(sealed({"future.bin": b""}, format_version=version), "upgrade condist")


def test_an_oversized_file(refused, members, monkeypatch):
    refused(sealed(members | {"arrays/0.npy": bytes(10**6)}, zipfile.ZIP_DEFLATED), "compressed")
    data = bytearray(sample())
    struct.pack_into("<II", data, data.index(b"PK\1\2") + 20, 2**31, 2**31)
    refused(data, "claim more than")
    for text in b"[" * 10**6, b'["\\\\",' * 101, b'{"]":' * 101:
        refused(sealed({"model.json": text}), "nested deeper")
    monkeypatch.setattr(archive, "MAX_JSON_BYTES", 1000)
    refused(sample(), "more than the limit of 1000")


@pytest.mark.parametrize(
    ("descr", "shape", "message"),
    [
        ("<f8", (10**12,), "claims the shape"),
        ("<f8", (10**12, 0), "claims the shape"),
        ("<f8", (-1,), "not a plain array"),
        ("|O", (0,), "not a plain array"),
        ("<m8[s/0]", (0,), "not a plain array"),
    ],
)
def test_a_lying_array(refused, members, descr, shape, message):
    header = {"descr": descr, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(data := io.BytesIO(), header)
    refused(sealed(members | {"arrays/0.npy": data.getvalue()}), message)


def test_an_array_used_twice(refused, members):
    text = members["model.json"].replace(b'"parts": [1]', b'"parts": [0]')
    refused(sealed(members | {"model.json": text}), "used twice")


def typed(name, *parts):
    return {"type": name, "parts": parts}


@pytest.mark.parametrize(
    ("name", "field", "change", "message"),
    [
        (WINDOWS, "class", "show_config", "no class called"),
        (WINDOWS, "class", "DistributionRegressor", "not that of a DistributionRegressor"),
        (WINDOWS, "fit.record", "os:getcwd", "parts that this condist lacks"),
        (WINDOWS, "parameters", {"predict": 1}, "unexpected keyword"),
        (WINDOWS, "periods", typed("eval", "1"), "no type of value"),
        (WINDOWS, "periods", typed("timedelta64", 1, "s/0"), "no unit"),
        (WINDOWS, "periods", typed("time", "01:00", "x" * 999, 0), "not valid"),
        (WINDOWS, "periods", typed("RandomState", {"state": {"pos": 10**9}}), "position"),
        (WINDOWS, "periods", typed("Generator", {"state": {"inc": 0}}), "increment"),
        (WINDOWS, "windows.degree", 1.5, "'degree' of a 'windows' has the wrong type"),
        (WINDOWS, "windows.degree", 21, "degree is out of range"),
        (WINDOWS, "windows.bandwidth_y", lambda a: a * np.inf, "must be finite"),
        (WINDOWS, "period", 1e-9, "as wide as its axis"),
        (WINDOWS, "fit.x", lambda a: a[:, 1:], "do not match its layout"),
        (WINDOWS, "fit.y", lambda a: a * np.nan, "'window fit' has"),
        (WINDOWS, "plan.block", lambda a: a + 2**30, "too large"),
        (WINDOWS, "layout.distinct_row", lambda a: a + 1, "'layout' has"),
        (HELD_OUT, "own", lambda a: a + 130, "'law' has"),
        (HELD_OUT, "coordinate", 2, "'law' has"),
        (CONFORMAL, "interval_scores", lambda a: a[::-1], "'calibration' has"),
        (CONFORMAL, "model.fit", None, "does not match its model"),
        (REGRESSOR, "rows.order", lambda a: a * 0, "'stored rows' has"),
        (REGRESSOR, "knots.column", 3, "column is out of range"),
        (REGRESSOR, "features.widths", lambda w: [60000, *w[1:]], "'feature map' has"),
        (REGRESSOR, "shape.coordinates", lambda a: np.append(a, 999), "IndexError"),
        (REGRESSOR, "least_width", -1.0, "width is negative"),
        (REGRESSOR, "table", lambda a: a * np.nan, "finite"),
        ("Synthesizer", "library", "antigravity", "'form' has"),
        ("Synthesizer", "dtype.name", "m8[s/0]", "'form' has"),
        ("Synthesizer, polars", "dtype.name", "read_csv", "'form' has"),
        ("Synthesizer", "children", lambda a: a * 0, "'tree' has"),
        ("Synthesizer", "decimals", 60000, "'grid' has"),
        ("Synthesizer", "labels", lambda labels: labels and labels[:1], "'synthesizer fit' has"),
    ],
)
def test_crafted_contents_with_a_right_checksum(refused, name, field, change, message):
    tree, keys = unpacked(sample(name)), tuple(field.split("."))
    found = [(node, key) for node, key, path in places(tree) if path[-len(keys) :] == keys]
    assert found
    for node, key in found:
        node[key] = change(node[key]) if callable(change) else change
    refused(sealed(contents(tree)), message)


def test_random_damage_is_refused_or_harmless():
    """The process would end at a crash, a hang, or an error of loading that is no ValueError."""
    outcomes = json.loads(run_python("import fuzzing; fuzzing.run(0, 200)").splitlines()[-1])
    assert sum(outcomes.values()) == 200 and outcomes["refused"] > 100 and outcomes["answered"] > 10
