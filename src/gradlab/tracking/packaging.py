"""Wraps a packed model as an MLflow model."""

import json
import platform
from functools import cache

import yaml
from mlflow.models import Model as MLmodel
from mlflow.models import ModelSignature
from mlflow.types.schema import AnyType, ColSpec, Schema

from gradlab.provenance import dependencies, package_versions
from gradlab.serving.archive import FILE_NAME
from gradlab.serving.model import Model
from gradlab.serving.wheel import loader_wheel

# What the loader's wheel imports, and MLflow to call it.
_RUNTIME = {
    *("mlflow", "msgspec", "numba", "numpy", "pandas", "pyarrow"),
    *("python-dateutil", "scikit-learn", "scipy", "skops", "threadpoolctl"),
}


def model_files(model: Model, archive: bytes) -> dict[str, bytes]:
    """The run's `model` folder, by path."""
    # Raw cells have no one type: 14.57, "$14.57" and a blank are all good in the same column,
    # and MLflow would refuse two of them under any type that it can name.
    inputs = Schema([ColSpec(AnyType(), name) for name in model.recipe.inputs])
    description = MLmodel(
        signature=ModelSignature(inputs, Schema([ColSpec("double", "prediction")])),
        saved_input_example_info={
            "artifact_path": "input_example.json",
            "serving_input_path": "serving_input_example.json",
            "type": "dataframe",
            "pandas_orient": "split",
        },
    ).add_flavor(
        "python_function",
        loader_module="gradlab.serving",
        data=FILE_NAME,
        env={"conda": "conda.yaml", "virtualenv": "python_env.yaml"},
        python_version=platform.python_version(),
    )
    example = model.recipe.example().to_json(orient="split", index=False, double_precision=15)
    files = {
        "MLmodel": description.to_yaml().encode(),
        FILE_NAME: archive,
        "input_example.json": example.encode(),
        "serving_input_example.json": json.dumps({"dataframe_split": json.loads(example)}).encode(),
        **_environment(type(model.estimator).__module__.rpartition(".")[2]),
    }
    return {f"model/{name}": content for name, content in files.items()}


@cache
def _environment(estimator_module: str) -> dict[str, bytes]:
    versions = package_versions()
    wheel_name, wheel = loader_wheel()
    # A peer's adapter is named after its library.
    needed = _RUNTIME | {
        one.name for one in dependencies() if one.name.removesuffix("-cpu") == estimator_module
    }
    requirements = [f"{name}=={versions[name]}" for name in sorted(needed & set(versions))]
    requirements.append(f"./{wheel_name}")
    python = versions["python"]
    conda = {"dependencies": [f"python={python}", "pip", {"pip": requirements}]}
    virtualenv = {"python": python, "dependencies": ["-r requirements.txt"]}
    return {
        wheel_name: wheel,
        "requirements.txt": "".join(f"{line}\n" for line in requirements).encode(),
        "conda.yaml": yaml.safe_dump({"channels": ["conda-forge"], **conda}).encode(),
        "python_env.yaml": yaml.safe_dump(virtualenv | {"build_dependencies": ["pip"]}).encode(),
    }
