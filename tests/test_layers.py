"""Imports point one way, and only the commands act on the process."""

import ast
from graphlib import TopologicalSorter

import pytest

from gradlab.paths import PACKAGE

TOP_DOWN = [
    *("commands", "__init__", "api", "running", "tracking", "pipeline", "stages", "verdict"),
    *("serving", "reports", "config", "histories", "metrics", "data", "models"),
    *("progress", "provenance", "record", "wording", "paths", "errors"),
]
FILES = {
    ".".join(file.relative_to(PACKAGE).with_suffix("").parts): file
    for file in PACKAGE.rglob("*.py")
}
# MLflow's entry point, which imports the archive only when it is called.
LOADER = "serving.__init__"


def nodes(module):
    return ast.walk(ast.parse(FILES[module].read_text(encoding="utf-8")))


def imports(module):
    for node in nodes(module):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def own_imports(module):
    for name in imports(module):
        if name.startswith("gradlab."):
            inner = name.removeprefix("gradlab.")
            home = inner.rpartition(".")[0]
            tried = inner, f"{inner}.__init__", home, f"{home}.__init__".lstrip(".")
            yield next(each for each in tried if each in FILES)


def layer(module):
    return TOP_DOWN.index(module.partition(".")[0])


def test_every_module_imports_only_from_its_own_layer_or_below():
    upward = [(m, other) for m in FILES for other in own_imports(m) if layer(other) < layer(m)]
    assert upward == []


def test_no_modules_import_each_other_in_a_circle():
    graph = {module: set(own_imports(module)) for module in FILES if module != LOADER}
    assert set(TopologicalSorter(graph).static_order()) == set(FILES)


@pytest.mark.parametrize(
    ("library", "homes"),
    [
        ("mlflow", {"tracking"}),
        ("hydra", {"commands", "running", "config"}),
        ("tqdm", {"commands", "progress"}),
        ("matplotlib", {"reports"}),
    ],
)
def test_a_library_stays_in_its_layers(library, homes):
    users = {m for m in FILES if any(name.partition(".")[0] == library for name in imports(m))}
    assert {module.partition(".")[0] for module in users} == homes


def test_only_commands_and_worker_processes_print_exit_or_change_the_process():
    barred = {"print", "sys.exit", "os.chdir", "chdir", "signal.signal", "gc.freeze"}
    users = {
        module
        for module in FILES
        for node in nodes(module)
        if isinstance(node, ast.Call) and ast.unparse(node.func) in barred
    }
    assert {module for module in users if not module.startswith("commands.")} == {"running.worker"}
