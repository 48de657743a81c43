"""The stored form of a model: a zip of JSON and arrays, which loads without running any of it.

model.json     the format version, the estimator's kind and parameters, and the encoder
estimator/     its fitted state as .npy arrays, or for a foreign regressor as one skops file
recipe/        how raw rows are parsed and joined
"""

import io
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np

from gradlab.data.encoding import Encoder
from gradlab.data.recipe import Recipe
from gradlab.errors import UserError
from gradlab.models.foreign import dump_estimator, kinds_within, load_estimator
from gradlab.models.kinds import class_of, kind_of
from gradlab.record import PackedModel
from gradlab.serving import MODEL_FILE
from gradlab.serving.model import Model

FORMAT_VERSION = 2


def packed(model: Model) -> PackedModel:
    example = model.recipe.example().to_json(orient="split", index=False, double_precision=15)
    # A peer is named after its library.
    return PackedModel(pack(model), example, kinds_within(model.estimator))


def pack(model: Model) -> bytes:
    estimator = model.estimator
    kind = kind_of(estimator)
    manifest = {
        "format_version": FORMAT_VERSION,
        "kind": kind,
        "params": {} if kind == "foreign" else estimator.get_params(deep=False),
        "log_target": model.log_target,
        "smearing": model.smearing,
        "accuracy_tolerance": model.accuracy_tolerance,
        "encoder": asdict(model.encoder),
    }
    buffer = io.BytesIO()
    with ZipFile(buffer, "w") as archive:
        archive.writestr("model.json", json.dumps(manifest))
        for name, content in model.recipe.to_files().items():
            archive.writestr(f"recipe/{name}", content)
        if kind == "foreign":
            archive.writestr("estimator/foreign.skops", dump_estimator(estimator))
        else:
            for name, array in estimator.to_arrays().items():
                with archive.open(f"estimator/{name}.npy", "w") as file:
                    np.save(file, array, allow_pickle=False)
    return buffer.getvalue()


def unpack(path: Path) -> Model:
    """From the file, or the folder that holds it."""
    path = path / MODEL_FILE if path.is_dir() else path
    try:
        with ZipFile(path) as archive:  # reading checks each member's CRC
            files = {name: archive.read(name) for name in archive.namelist()}
        manifest = json.loads(files["model.json"])
        if manifest["format_version"] > FORMAT_VERSION:
            raise UserError(
                f"The model has format version {manifest['format_version']}, and this gradlab reads"
                f" up to {FORMAT_VERSION}. Upgrade gradlab to use it."
            )
        return Model(
            Recipe.from_files(_under("recipe/", files)),
            Encoder(**manifest["encoder"]),
            _estimator(manifest, _under("estimator/", files)),
            manifest["log_target"],
            **{key: manifest[key] for key in ("smearing", "accuracy_tolerance") if key in manifest},
        )
    except ImportError as error:
        raise UserError(str(error)) from error
    except UserError:
        raise
    except Exception as error:  # damage can surface as nearly anything
        raise UserError(f"The model file {path} is damaged or not allowed: {error}") from error


def _estimator(manifest: dict[str, Any], files: dict[str, bytes]) -> Any:
    if manifest["kind"] == "foreign":
        return load_estimator(files["foreign.skops"])
    arrays = {
        name.removesuffix(".npy"): np.load(io.BytesIO(content), allow_pickle=False)
        for name, content in files.items()
    }
    unfitted = class_of(manifest["kind"])(**manifest["params"])
    return unfitted.restore(arrays)


def _under(folder: str, files: dict[str, bytes]) -> dict[str, bytes]:
    return {name.removeprefix(folder): files[name] for name in files if name.startswith(folder)}
