"""The stored form of a model: a zip of JSON and arrays, which loads without running any of it.

model.json     the format version; each member's kind, parameters, encoder and weight
members/N/     a member's fitted state as .npy arrays, or for a foreign regressor as one skops file
intervals/     the booster that sizes intervals, and their quantiles
recipe/        how raw rows are parsed and joined

Format 1 had one member, described at the top of model.json and stored in estimator/.
"""

import io
import json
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
from gradlab.serving.error_sizes import ErrorSizes
from gradlab.serving.intervals import Intervals
from gradlab.serving.member import Member
from gradlab.serving.model import Calibration, Model

FORMAT_VERSION = 2


def packed(model: Model) -> PackedModel:
    example = model.recipe.example().to_json(orient="split", index=False, double_precision=15)
    # A peer's adapter is named after its library.
    libraries = {kind for member in model.members for kind in kinds_within(member.estimator)}
    libraries |= {"polars"} if model.recipe.needs_polars else set()
    return PackedModel(pack(model), example, tuple(sorted(libraries)))


def pack(model: Model) -> bytes:
    buffer, intervals = io.BytesIO(), model.calibration.intervals
    with ZipFile(buffer, "w") as archive:
        manifest: dict[str, Any] = {
            "format_version": FORMAT_VERSION,
            "log_target": model.log_target,
            "accuracy_tolerance": model.accuracy_tolerance,
            "smearing": model.calibration.smearing,
            "members": [
                _write_member(member, archive, f"members/{number}/")
                for number, member in enumerate(model.members)
            ],
        }
        if intervals:
            manifest["intervals"] = {
                "line": intervals.sizes.line.tolist(),
                "factor": _write_member(intervals.sizes.factor, archive, "intervals/factor/"),
                "limits": intervals.limits,
                "most_exposure": intervals.most_exposure,
            }
            _write_array(intervals.quantiles, archive, "intervals/quantiles")
        archive.writestr("model.json", json.dumps(manifest))
        for name, content in model.recipe.to_files().items():
            archive.writestr(f"recipe/{name}", content)
    return buffer.getvalue()


def unpack(path: Path) -> Model:
    """From the file, or the folder that holds it."""
    path = path / MODEL_FILE if path.is_dir() else path
    return unpack_bytes(path.read_bytes(), str(path))


def unpack_bytes(content: bytes, source: str = MODEL_FILE) -> Model:
    try:
        with ZipFile(io.BytesIO(content)) as archive:  # reading checks each member's CRC
            files = {name: archive.read(name) for name in archive.namelist()}
        return _read_model(json.loads(files["model.json"]), files)
    except ImportError as error:
        raise UserError(str(error)) from error
    except UserError:
        raise
    except Exception as error:  # damage can surface as nearly anything
        raise UserError(f"The model file {source} is damaged or not allowed: {error}") from error


def _write_member(member: Member, archive: ZipFile, folder: str) -> dict[str, Any]:
    """Returns its entry in the manifest."""
    estimator = member.estimator
    kind = kind_of(estimator)
    if kind == "foreign":
        archive.writestr(f"{folder}foreign.skops", dump_estimator(estimator))
    else:
        for name, array in estimator.to_arrays().items():
            _write_array(array, archive, folder + name)
    return {
        "name": member.name,
        "weight": member.weight,
        "kind": kind,
        "params": {} if kind == "foreign" else estimator.get_params(deep=False),
        "encoder": vars(member.encoder),
    }


def _write_array(array: np.ndarray, archive: ZipFile, name: str) -> None:
    with archive.open(f"{name}.npy", "w") as file:
        np.save(file, array, allow_pickle=False)


def _read_model(manifest: dict[str, Any], files: dict[str, bytes]) -> Model:
    if manifest["format_version"] > FORMAT_VERSION:
        raise UserError(
            f"The model has format version {manifest['format_version']}, and this gradlab reads"
            f" up to {FORMAT_VERSION}. Upgrade gradlab to use it."
        )
    recipe, log_target = Recipe.from_files(_under("recipe/", files)), manifest["log_target"]
    if manifest["format_version"] == 1:
        return Model(recipe, [_read_member(manifest, _under("estimator/", files))], log_target)
    members = [
        _read_member(entry, _under(f"members/{number}/", files))
        for number, entry in enumerate(manifest["members"])
    ]
    intervals = None
    if entry := manifest.get("intervals"):
        factor = _read_member(entry["factor"], _under("intervals/factor/", files))
        sizes = ErrorSizes(np.array(entry["line"], float), factor)
        quantiles, (low, high) = _read_array(files["intervals/quantiles.npy"]), entry["limits"]
        intervals = Intervals(sizes, quantiles, (low, high), log_target, entry["most_exposure"])
    calibration = Calibration(manifest["smearing"], intervals)
    return Model(recipe, members, log_target, calibration, manifest["accuracy_tolerance"])


def _read_member(entry: dict[str, Any], files: dict[str, bytes]) -> Member:
    if entry["kind"] == "foreign":
        estimator = load_estimator(files["foreign.skops"])
    else:
        arrays = {name.removesuffix(".npy"): _read_array(files[name]) for name in files}
        estimator = class_of(entry["kind"])(**entry["params"]).restore(arrays)
    name, weight = entry.get("name", ""), entry.get("weight", 1.0)
    return Member(Encoder(**entry["encoder"]), estimator, name, weight)


def _read_array(content: bytes) -> np.ndarray:
    return np.load(io.BytesIO(content), allow_pickle=False)


def _under(folder: str, files: dict[str, bytes]) -> dict[str, bytes]:
    return {name.removeprefix(folder): files[name] for name in files if name.startswith(folder)}
