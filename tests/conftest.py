import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public_data():
    """The folder that holds transactions/, boosting-demo/ and tables/."""
    if not os.environ.get("GRADLAB_DATA"):
        pytest.skip("needs the public data: set GRADLAB_DATA to its folder")
    return Path(os.environ["GRADLAB_DATA"]).resolve()
