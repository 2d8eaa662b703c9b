from pathlib import Path

import jax
import pytest

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared_data():
    """The folder of third-party data, which is not part of the repository."""
    if not SHARED_DATA.is_dir():
        pytest.skip("the third-party data in ../shared/data are absent")
    return SHARED_DATA


@pytest.fixture
def shared_records(shared_data):
    return shared_data / "records"


@pytest.fixture
def float64():
    with jax.enable_x64(True):
        yield
