"""gradlab outside its checkout. Only gradlab is installed anew; its libraries are this Python's."""

import re
import shutil
import subprocess
import sys
import zipfile

import pytest

from gradlab.paths import PACKAGE
from tests.project import CHECKOUT, HOUSES, Project, artifact

SHIPPED = ["conf", "src", "pyproject.toml", "README.md", "LICENSE", ".gitignore"]


@pytest.fixture(scope="module")
def uv():
    found = shutil.which("uv", path=CHECKOUT / ".tools/bin") or shutil.which("uv")
    return found or pytest.skip("needs uv, which `make setup` installs")


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A git repository of the files as they are now, committed or not."""
    folder = tmp_path_factory.mktemp("repository")
    git = (
        "git",
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.org",
        f"--git-dir={folder}/.git",
    )
    for command in ["init"], ["add", *SHIPPED], ["commit", "--no-gpg-sign", "-m", "Test"]:
        subprocess.run(
            [*git, "--work-tree=.", *command], cwd=CHECKOUT, check=True, capture_output=True
        )
    subprocess.run(["git", "config", "--unset", "core.worktree"], cwd=folder, check=True)
    subprocess.run(["git", "checkout", "-q", "."], cwd=folder, check=True)
    return folder


def lend_compiled_kernels(site):
    """Spares each test the minute that compiling takes."""
    for file in (PACKAGE / "models").rglob("*.*"):
        copy = site / "gradlab" / file.relative_to(PACKAGE)
        if file.suffix in (".nbi", ".nbc"):
            copy.parent.mkdir(exist_ok=True)
            shutil.copy(file, copy)
        elif file.suffix == ".py":
            shutil.copystat(file, copy)


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_gradlab_runs_the_main_job_in_an_empty_folder(
    uv, repository, tmp_path, origin
):
    source, site = f"git+{repository.as_uri()}", tmp_path / "site"
    if origin == "wheel":
        subprocess.run([uv, "build", "--quiet", "--out-dir", tmp_path, repository], check=True)
        (source,) = tmp_path.glob("*.whl")
    install = "pip", "install", "--quiet", "--no-deps", "--python", sys.executable, "--target", site
    subprocess.run([uv, *install, source], check=True, cwd=tmp_path)
    lend_compiled_kernels(site)
    user = Project(tmp_path / "empty")
    installed = {"program": site / "bin/gradlab", "env": {"PYTHONPATH": str(site)}}

    assert (
        "Recommended"
        in user.command(
            "train", "experiment=models", "dataset.generated_rows=5000", **installed
        ).out
    )
    assert (user.folder / "mlruns/mlflow.db").exists()
    assert len(user.trials()) == 8
    assert str(site / "gradlab/conf") in user.command("train", "--info=searchpath", **installed).out


def test_the_manuals_own_dataset_model_and_experiment(project):
    manual = (CHECKOUT / "docs/configuration.md").read_text(encoding="utf-8")
    for block in re.findall(r"```yaml\n(.*?)```", manual, re.DOTALL):
        file = project.folder / re.search(r"conf/\w+/\w+\.yaml", block)[0]
        file.parent.mkdir(parents=True)
        file.write_text(block)

    assert "ranked on val_log_rmse" in project.run("train", "experiment=depth").out
    assert sorted(run.info.run_name for run in project.trials()) == [
        f"max_depth={depth} forest" for depth in (2, 4, 8)
    ]


def test_a_models_own_wheel_is_enough_to_load_it(project, tmp_path):
    model, site = artifact(project.train(*HOUSES, "model=boosting"), "model"), tmp_path / "site"
    zipfile.ZipFile(next(model.glob("*.whl"))).extractall(site)
    lend_compiled_kernels(site)
    script = (
        "import sys, gradlab, mlflow, pandas; model = mlflow.pyfunc.load_model(sys.argv[1]);"
        "print(gradlab.__file__, len(model.predict(pandas.read_csv('houses.csv'))))"
    )
    outcome = project.command(
        "-c", script, model, program=sys.executable, env={"PYTHONPATH": str(site)}
    )
    assert outcome.out.split() == [str(site / "gradlab/__init__.py"), "400"]
