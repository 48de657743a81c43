"""What every worker needs, imported once by the server that they fork from."""

import gc
from importlib import import_module

gc.set_threshold(500_000)
for module in (
    "gradlab.sweeps.job",
    "gradlab.stages.clean",
    "gradlab.stages.ingest",
    "gradlab.models.linear",
    "gradlab.models.trees",
    "mlflow.store.tracking.sqlalchemy_store",
):
    import_module(module)
gc.freeze()  # a collection in a worker would copy every page that it looks at
