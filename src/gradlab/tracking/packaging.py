"""Wraps a packed model as an MLflow model."""

import json
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
from mlflow.models import Model, ModelSignature
from mlflow.pyfunc import add_to_model
from mlflow.types.schema import AnyType, ColSpec, ParamSchema, ParamSpec, Schema

from gradlab.provenance import package_versions
from gradlab.record import PackedModel
from gradlab.serving import MODEL_FILE
from gradlab.serving.wheel import write_loader_wheel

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
    """All but the model itself, which is the same for every trial of a sweep.

    `mlflow.pyfunc.save_model` writes the same, but first scans every installed package, which
    takes a tenth of a one-trial command.
    """
    rows = json.loads(example)
    # Raw cells have no one type: 14.57, "$14.57" and a blank are all good in the same column,
    # and MLflow would refuse two of them under any type that it can name.
    inputs = Schema([ColSpec(AnyType(), name) for name in rows["columns"]])
    manifest = Model(
        signature=ModelSignature(inputs, Schema([ColSpec("double", "prediction")]), _PARAMS),
        saved_input_example_info={
            "artifact_path": "input_example.json",
            "serving_input_path": "serving_input_example.json",
            "type": "dataframe",
            "pandas_orient": "split",
        },
    )
    add_to_model(manifest, "gradlab.serving", conda_env="conda.yaml", python_env="python_env.yaml")
    return {
        "MLmodel": manifest.to_yaml().encode(),
        "input_example.json": example.encode(),
        "serving_input_example.json": json.dumps({"dataframe_split": rows}).encode(),
        **_environment(libraries),
    }


def _environment(libraries: tuple[str, ...]) -> dict[str, bytes]:
    versions = package_versions()
    with TemporaryDirectory() as folder:
        wheel = write_loader_wheel(Path(folder))
        files = {wheel.name: wheel.read_bytes()}
    needed = (
        name for name in versions if name in _RUNTIME or name.removesuffix("-cpu") in libraries
    )
    requirements = [*(f"{name}=={versions[name]}" for name in sorted(needed)), f"./{wheel.name}"]
    conda = {"dependencies": [f"python={versions['python']}", "pip", {"pip": requirements}]}
    virtualenv = {"python": versions["python"], "dependencies": ["-r requirements.txt"]}
    return files | {
        "requirements.txt": "".join(f"{line}\n" for line in requirements).encode(),
        "conda.yaml": msgspec.yaml.encode({"channels": ["conda-forge"], **conda}),
        "python_env.yaml": msgspec.yaml.encode(virtualenv | {"build_dependencies": ["pip"]}),
    }
