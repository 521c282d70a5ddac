"""Folders import only downwards, and each C++ header is named after its source."""

import ast
import re
from importlib.util import resolve_name
from pathlib import Path

import pytest

import condist

PACKAGE = Path(condist.__file__).parent
CPP = Path(__file__).parents[1] / "cpp"

# Lowest first.
PYTHON_LAYERS = [
    "_base",
    "_saving",
    "_input",
    "bandwidth",
    "_functions",
    "_distribution",
    "_additive",
    "_holdout",
    "_estimator",
    "_window_estimators",
    "_regressor",
    "_synthesis",
    "_conformal",
    "_file",
    "metrics",
    "plot",
    "dask",
    "demo",
]
CPP_LAYERS = ["base", "linalg", "laws", "windows", "neighbours", "regressor", "partitions"]

needs_cpp = pytest.mark.skipif(not CPP.is_dir(), reason="the C++ sources are absent")


def python_modules():
    """Each module's path within the package. The front door, which imports them all, is not one."""
    paths = sorted(path.relative_to(PACKAGE) for path in PACKAGE.rglob("*.py"))
    return [path for path in paths if path != Path("__init__.py")]


def python_layer(path):
    return path.parts[0].removesuffix(".py")


def imported_layers(path):
    """Counts every import statement, even in a function or for type checking."""
    package = ".".join(["condist", *path.parent.parts])
    for node in ast.walk(ast.parse((PACKAGE / path).read_text("utf-8"))):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names = [f"{module}.{alias.name}" for alias in node.names]
        else:
            continue
        for root, _, rest in (name.partition(".") for name in names):
            if root == "condist":
                name = rest.partition(".")[0]
                if name in ("_core", "_cpu"):
                    yield "_base"
                else:
                    # Any other name comes through the front door, which only the demo may use.
                    yield name if name in PYTHON_LAYERS else "demo"


def test_every_python_module_has_a_layer():
    assert {python_layer(path) for path in python_modules()} == set(PYTHON_LAYERS)


def test_python_imports_only_downwards():
    rank = PYTHON_LAYERS.index
    upward = {
        f"{path} imports {layer}"
        for path in python_modules()
        for layer in imported_layers(path)
        if rank(layer) > rank(python_layer(path))
    }
    assert not upward


def sources():
    return sorted(CPP.glob("src/**/*.cpp"))


def headers():
    """Each header, by the name under which it is included."""
    return {
        path.relative_to(root).as_posix(): path
        for root in (CPP / "src", CPP / "include")
        for path in sorted(root.rglob("*.hpp"))
    }


def includes(path):
    return re.findall(r'^#include "(.+)"', path.read_text("utf-8"), re.MULTILINE)


def cpp_layer(path):
    """A public header belongs with its source, or in the lowest layer if it has none."""
    if path.is_relative_to(CPP / "src"):
        return path.relative_to(CPP / "src").parts[0]
    owners = [source for source in sources() if includes(source)[:1] == [f"condist/{path.name}"]]
    return next((cpp_layer(owner) for owner in owners if owner.stem == path.stem), "base")


@needs_cpp
def test_cpp_includes_only_downwards():
    assert {cpp_layer(source) for source in sources()} == set(CPP_LAYERS)
    by_name = headers()
    rank = {path: CPP_LAYERS.index(cpp_layer(path)) for path in [*sources(), *by_name.values()]}
    upward = [
        f"{path.relative_to(CPP)} includes {name}"
        for path in rank
        for name in includes(path)
        if rank[by_name[name]] > rank[path]
    ]
    assert not upward


@needs_cpp
def test_each_source_implements_the_header_of_its_name():
    faults, by_name = [], headers()
    for source in sources():
        own = [f"{folder}/{source.stem}.hpp" for folder in (source.parent.name, "condist")]
        first = next(iter(includes(source)), None)
        if first not in own:
            faults.append(f"{source.name} does not begin with its own header")
            continue
        text = source.read_text("utf-8")
        declared = re.findall(r"(?:class|struct) (\w+)", by_name[first].read_text("utf-8") + text)
        defined = re.findall(r"^(?:\w[^(=\n]* )?([A-Z]\w*)::~?\w+\(", text, re.MULTILINE)
        faults += [f"{source.name} defines {name}" for name in set(defined) - set(declared)]
    assert not faults
