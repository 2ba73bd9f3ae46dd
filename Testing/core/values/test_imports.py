"""Who imports whom. Imports inside functions and for type checking count too."""

import ast
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

import bayesvessel

CORE = Path(bayesvessel.__file__).parent
LAYERS = (  # each may import its own and those below it
    ("__main__", "__init__", "embedding"),
    ("cli",),
    ("cohort",),
    ("outputs", "patient_outputs", "edits", "presets"),
    ("pipeline", "phantom"),
    ("io", "pictures", "report"),
    ("measures", "forest"),
    ("anatomy",),
    ("tracking", "lumen"),
    ("reformat",),
    ("imaging",),
    ("model", "child"),
    ("errors", "lazy", "progress", "version"),
)
DEPTH = {part: depth for depth, parts in enumerate(LAYERS) for part in parts}


def imported_by(path):
    """The full names of all that a file imports."""
    package = ".".join(path.relative_to(CORE.parent).parts[:-1])
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            home = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{home}.{alias.name}" for alias in node.names)


def module_graph(folder):
    """For each module under the folder, the modules there that it imports."""
    files = {
        ".".join(path.relative_to(CORE.parent).with_suffix("").parts).removesuffix(".__init__"): path
        for path in folder.rglob("*.py")
    }
    homes = {
        module: {name if name in files else name.rpartition(".")[0] for name in imported_by(path)}
        for module, path in files.items()
    }
    return {module: found & set(files) for module, found in homes.items()}


def part_of(module):
    return f"{module}.__init__".split(".")[1]


IMPORTS = [(module, other) for module, others in module_graph(CORE).items() for other in others]
SLICER_LAYER = CORE.with_name("BayesianVesselTrackingLib")


def test_imports_point_down_the_layers():
    assert not [(module, other) for module, other in IMPORTS if DEPTH[part_of(module)] > DEPTH[part_of(other)]]


@pytest.mark.parametrize("folder", [CORE, SLICER_LAYER], ids=lambda folder: folder.name)
def test_no_modules_import_each_other_in_a_circle(folder):
    assert len(list(TopologicalSorter(module_graph(folder)).static_order())) > 30


def test_no_packages_import_each_other_in_a_circle():
    packages = TopologicalSorter()
    for module, other in IMPORTS:
        packages.add(part_of(module), *{part_of(other)} - {part_of(module)})
    assert "model" in packages.static_order()


def test_what_writes_files_measures_nothing():
    measuring = {
        (module, other)
        for module, other in IMPORTS
        if part_of(module) in ("io", "pictures", "report")
        and part_of(other) in ("measures", "anatomy", "tracking", "lumen", "forest")
    }
    # A loaded grade is handed the function that `Stenosis.moved` calls later.
    assert measuring == {("bayesvessel.io.result", "bayesvessel.measures.grading")}


def test_the_core_knows_no_slicer():
    libraries = {name.split(".")[0] for path in CORE.rglob("*.py") for name in imported_by(path)}
    assert "numpy" in libraries and not libraries & {"slicer", "qt", "ctk", SLICER_LAYER.name}


def test_the_slicer_layer_uses_only_public_names():
    from bayesvessel import embedding

    public = {f"{module.__name__}.{name}" for module in (bayesvessel, embedding) for name in module.__all__}
    used = {
        name for path in SLICER_LAYER.rglob("*.py") for name in imported_by(path) if name.startswith("bayesvessel.")
    }
    assert used - public == {"bayesvessel.embedding"}
