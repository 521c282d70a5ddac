"""Damages saved files at random, and loads and uses what results.

Run `python tests/fuzzing.py FIRST COUNT` for those seeds. A crash or a hang ends the process, and
the last line that it printed names the seed.
"""

import faulthandler
import hashlib
import io
import json
import math
import sys
import tempfile
import warnings
import zipfile
from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np
from sklearn.exceptions import NotFittedError

import condist
from condist._saving import FORMAT_VERSION, RECORDS

FLOATS = [
    0.0,
    -1.0,
    0.5,
    1.0,
    7.0,
    1e-320,
    1e-30,
    1e30,
    1e308,
    -1e308,
    math.inf,
    -math.inf,
    math.nan,
]
INTEGERS = [0, 1, -1, -2, 2, 3, 17, 200, 60000, 2**31 - 1, -(2**31)]
WORDS = ["", "os", "rows", "runs", "box", "dates", "polars", "read_csv", "m8[s/0]", "Decimal"]


def unpacked(data):
    """A file's JSON, with each array in its place. Written from the manual alone."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:

        def with_array(node):
            if node.get("type") != "array":
                return node
            return np.load(io.BytesIO(archive.read(f"arrays/{node['parts'][0]}.npy")))

        return json.loads(archive.read("model.json"), object_hook=with_array)


def contents(tree):
    """The members that the checksum covers, by name."""
    arrays = {}

    def as_member(array):
        np.save(data := io.BytesIO(), array)
        arrays[f"arrays/{len(arrays)}.npy"] = data.getvalue()
        return {"type": "array", "parts": [len(arrays) - 1]}

    return {"model.json": json.dumps(tree, default=as_member).encode(), **arrays}


def sealed(members, compression=zipfile.ZIP_STORED, **header):
    """A file whose checksums are all right."""
    digest = hashlib.sha256(b"".join(members.values())).hexdigest()
    header = {"format_version": FORMAT_VERSION, "sha256": digest} | header
    with zipfile.ZipFile(data := io.BytesIO(), "w", compression) as archive:
        for name, member in (members | {"header.json": json.dumps(header)}).items():
            archive.writestr(name, member)
    return data.getvalue()


def places(node, path=()):
    """Each value in the tree, as its container, its key and its path."""
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield node, key, (*path, key)
            yield from places(node[key], (*path, key))


def pick(rng, options):
    return options[rng.integers(len(options))]


def changed_array(array, rng):
    if rng.random() < 0.3 or not array.size:
        flat = array.reshape(-1)
        shapes = [flat[:0], flat[:1], flat[:-1], flat[None], np.tile(flat, 2), array.T]
        if array.ndim:
            shapes += [array[:0], array[:1], array[1:], array[..., 1:], array[::-1], array[..., :0]]
        return pick(rng, [*shapes, array.astype(np.float32), array.astype(np.int64)])
    flat = array.flatten()
    where = pick(rng, [0, -1, rng.integers(flat.size), slice(None), slice(flat.size // 2, None)])
    if array.dtype.kind == "f" and rng.random() < 0.4:
        flat[where] *= pick(rng, FLOATS)
    else:
        flat[where] = pick(rng, FLOATS if array.dtype.kind == "f" else INTEGERS)
    return flat.reshape(array.shape)


def changed(value, others, rng):
    if rng.random() < 0.08:
        return pick(rng, [None, [], {}, 2**70, pick(rng, others)])
    if isinstance(value, np.ndarray):
        return changed_array(value, rng)
    if isinstance(value, bool):
        return not value
    if isinstance(value, int):
        return pick(rng, [*INTEGERS, value + 1, value - 1])
    if isinstance(value, str):
        return pick(rng, list(RECORDS) if value in RECORDS else WORDS)
    if isinstance(value, list):
        return pick(rng, [value[1:], value[:-1], value * 2, value[::-1]])
    if isinstance(value, dict) and "record" in value:
        kin = [v for v in others if isinstance(v, dict) and v.get("record") == value["record"]]
        return pick(rng, [None, *kin])
    return pick(rng, FLOATS)


def with_changed_structure(data, rng):
    tree, log = unpacked(data), []
    found = list(places(tree))
    untouched = [node[key] for node, key, _ in places(unpacked(data))]
    # By field, or the many curves and labels would take nearly every turn.
    by_field = {}
    for place in found:
        field = tuple(key for key in place[2] if isinstance(key, str))[-2:]
        by_field.setdefault(field, []).append(place)
    for _ in range(pick(rng, [1, 1, 2, 3])):
        node, key, path = pick(rng, pick(rng, list(by_field.values())))
        node[key] = changed(node[key], untouched, rng)
        log.append(".".join(map(str, path)))
    return sealed(contents(tree)), " ".join(log)


def with_changed_bytes(data, rng):
    start = rng.integers(min(len(data), 150) if rng.random() < 0.3 else len(data))
    noise = pick(rng, [rng.bytes(1), rng.bytes(8), b"\xff" * 4, b"\0" * 4, b"9", b""])
    return data[:start] + noise + data[start + pick(rng, [len(noise), len(noise), 1, 50]) :]


def with_changed_member(data, rng):
    members = contents(unpacked(data))
    name = pick(rng, ["model.json", pick(rng, list(members))])
    return sealed(members | {name: with_changed_bytes(members[name], rng)}), name


@cache
def samples():
    """The newest fixture's files, with their queries."""
    with zipfile.ZipFile(Path(__file__).parent / f"fixtures/format_{FORMAT_VERSION}.zip") as files:
        cases = json.loads(files.read("cases.json"))
        return [(files.read(name), case["queries"], case["y"]) for name, case in cases.items()]


def uses(model, X, y):
    """Calls that between them read every part of a saved object."""
    if isinstance(model, condist.Synthesizer):
        yield lambda: model.sample(40, rng=0)
    elif isinstance(model, condist.Conformal):
        yield lambda: model.predict_interval(X, 0.8)
        yield lambda: model.predict_region(X[:2], 0.8)
    elif isinstance(model, condist.Distribution):
        law = model[-2:] if model.shape else model
        yield lambda: (law.supported, law.log_likelihood(law.sample(30, rng=0)[:2]))
        yield lambda: law.marginal(-1).confidence_band([0.5])
        yield lambda: (law.marginal(0).mean(), law.marginal(0).variance(), law.marginal(0).crps(1))
        yield lambda: (
            law.marginal(0).hdr(0.8),
            law.marginal(0).mode(),
            law.marginal(0).hdr_level(1),
        )
        if law.event_shape:
            yield lambda: law.given({0: 1.0}).sample(5, rng=0)
    else:
        yield lambda: (model.holdout_, model.local_weights(X))
        yield lambda: [use() for use in uses(model.predict_distribution(X), X, y)]
        yield lambda: model.held_out_distribution()[::20].sample(5, rng=0)


def outcome(seed, path):
    rng = np.random.default_rng(seed)
    data, X, y = pick(rng, samples())
    way = rng.random()
    if way < 0.1:
        crafted, log = with_changed_bytes(data, rng), "bytes"
    else:
        crafted, log = (with_changed_member if way < 0.2 else with_changed_structure)(data, rng)
    path.write_bytes(crafted)
    print(seed, log, flush=True)
    try:
        model = condist.load(path)
    except ValueError:
        return "refused"
    if log == "bytes":
        # Only what the zip does not check, such as a date, can have changed.
        assert contents(unpacked(crafted)) == contents(unpacked(data))
    found = "answered"
    for use in uses(model, X, y):
        try:
            use()
        except NotFittedError:
            return "unfitted"
        except Exception as error:
            print(seed, "failed in use:", repr(error)[:150], log, flush=True)
            found = "failed in use"
    return found


def run(first, count):
    outcomes = Counter()
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        faulthandler.enable()
        for seed in range(first, first + count):
            faulthandler.dump_traceback_later(60, exit=True)
            outcomes[outcome(seed, Path(folder) / "model")] += 1
        faulthandler.cancel_dump_traceback_later()
    print(json.dumps(outcomes))


if __name__ == "__main__":
    run(*map(int, sys.argv[1:]))
