"""Run benchmark suites: `python -m benchmarks [--quick] [SUITE ...]`.

A suite is a module of this package with `measure(quick: bool) -> Iterator[Result]`.
"""

import argparse
import pkgutil
import platform
import sys
import traceback
from importlib import import_module, metadata
from pathlib import Path

import joblib
import psutil

import benchmarks

PACKAGES = {
    *("gradlab", "numpy", "numba", "pandas", "polars", "scikit-learn", "mlflow", "hydra-core"),
    *("lightgbm", "xgboost", "xgboost-cpu", "catboost"),
}


def describe_machine() -> str:
    cpu_info = Path("/proc/cpuinfo")
    lines = cpu_info.read_text().splitlines() if cpu_info.exists() else []
    models = (line.partition(": ")[2] for line in lines if line.startswith("model name"))
    versions = {f"{p.name} {p.version}" for p in metadata.distributions() if p.name in PACKAGES}
    return (
        f"{next(models, platform.machine())}, {joblib.cpu_count()} cores, "
        f"{psutil.virtual_memory().total / 1e9:.0f} GB, {platform.system()}\n"
        f"Python {platform.python_version()}, {', '.join(sorted(versions))}"
    )


def is_suite(name: str) -> bool:
    return hasattr(import_module(f"benchmarks.{name}"), "measure")


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks", description="Time gradlab and peers.")
    parser.add_argument("--quick", action="store_true", help="fewer and smaller inputs")
    parser.add_argument("suites", nargs="*", metavar="SUITE", help="all of them by default")
    arguments = parser.parse_args()
    modules = [m.name for m in pkgutil.iter_modules(benchmarks.__path__) if m.name != "__main__"]
    for name in arguments.suites:
        if name not in modules or not is_suite(name):
            parser.error(f"no suite '{name}'; choose from {', '.join(filter(is_suite, modules))}")

    print(describe_machine())
    met, broken = [], []
    for name in arguments.suites or filter(is_suite, modules):
        print(f"\n{name}{' (quick)' if arguments.quick else ''}", flush=True)
        try:
            for result in import_module(f"benchmarks.{name}").measure(arguments.quick):
                print(result, flush=True)
                met.append(result.met)
        except Exception:  # the other suites still have something to say
            traceback.print_exc()
            broken.append(name)
    print(f"\n{sum(met)} of {len(met)} targets met.")
    if broken:
        print(f"Did not finish: {', '.join(broken)}.")
    return 1 if broken else 0


if __name__ == "__main__":
    sys.exit(main())
