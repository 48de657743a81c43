"""Imports point one way."""

import ast

import pytest

from gradlab.paths import PACKAGE

TOP_DOWN = ["sweeps", "tracking", "stages", "serving", "config", "reports", "data", "models"]


def imports(package):
    for file in (PACKAGE / package).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("package", TOP_DOWN)
def test_a_package_imports_only_from_below(package):
    barred = [f"gradlab.{above}" for above in TOP_DOWN[: TOP_DOWN.index(package)]]
    if package != "tracking":
        barred.append("mlflow")
    if package == "models":
        barred += ["hydra", "omegaconf", "matplotlib", "tqdm"]
    names = set(imports(package))
    assert names
    assert [name for name in names if name.startswith(tuple(barred))] == []
