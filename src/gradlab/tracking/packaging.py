"""Wraps a packed model as an MLflow model."""

import json
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

import mlflow.pyfunc
import pandas as pd
from mlflow.models import ModelSignature
from mlflow.types.schema import AnyType, ColSpec, ParamSchema, ParamSpec, Schema

from gradlab.provenance import package_versions
from gradlab.record import PackedModel
from gradlab.serving import MODEL_FILE
from gradlab.serving.wheel import write_loader_wheel
from gradlab.tracking import quietly

# What the loader's wheel imports, and MLflow to call it.
_RUNTIME = {
    *("llvmlite", "mlflow", "msgspec", "numba", "numpy", "pandas", "pyarrow"),
    *("python-dateutil", "scikit-learn", "scipy", "skops", "threadpoolctl"),
}
_PARAMS = ParamSchema(
    [
        ParamSpec("interval", "double", 0.0),
        ParamSpec("contributions", "boolean", False),
        ParamSpec("expected", "boolean", False),
    ]
)


def model_files(model: PackedModel, run_id: str, model_id: str) -> dict[str, bytes]:
    """The model's folder, by file name."""
    files = _wrapping(model.example, model.libraries)
    # Editing the text spares each trial a pass through YAML.
    lineage = f"\nmodel_id: {model_id}\nrun_id: '{run_id}'\n".encode()
    manifest = files["MLmodel"].replace(b"\nmodel_id: null\n", lineage)
    return files | {"MLmodel": manifest, MODEL_FILE: model.archive}


@lru_cache(maxsize=16)
def _wrapping(example: str, libraries: tuple[str, ...]) -> dict[str, bytes]:
    """All but the model itself, which is the same for every trial of a sweep."""
    rows = pd.DataFrame(**json.loads(example))
    # Raw cells have no one type: 14.57, "$14.57" and a blank are all good in the same column,
    # and MLflow would refuse two of them under any type that it can name.
    inputs = Schema([ColSpec(AnyType(), name) for name in rows.columns])
    pinned = [
        f"{name}=={version}"
        for name, version in sorted(package_versions().items())
        if name in _RUNTIME or name.removesuffix("-cpu") in libraries
    ]
    with TemporaryDirectory() as temporary, quietly():
        wheel, folder = write_loader_wheel(Path(temporary)), Path(temporary, "model")
        mlflow.pyfunc.save_model(
            folder,
            loader_module="gradlab.serving",
            signature=ModelSignature(inputs, Schema([ColSpec("double", "prediction")]), _PARAMS),
            input_example=rows,
            pip_requirements=[*pinned, f"./{wheel.name}"],
            uv_project_path=temporary,  # which has no lock file, or the user's own would be copied
        )
        return {file.name: file.read_bytes() for file in (wheel, *folder.iterdir())}
