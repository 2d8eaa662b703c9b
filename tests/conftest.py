from pathlib import Path

import jax
import pytest

SHARED_RECORDS = Path(__file__).parents[2] / "shared" / "data" / "records"


@pytest.fixture
def shared_records():
    """The folder of third-party records, which is not part of the repository."""
    if not SHARED_RECORDS.is_dir():
        pytest.skip("the third-party records in ../shared/data/records are absent")
    return SHARED_RECORDS


@pytest.fixture
def float64():
    with jax.enable_x64(True):
        yield
