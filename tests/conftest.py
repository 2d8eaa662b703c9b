import gc
import os
import tempfile
from pathlib import Path

import jax
import pytest

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"


def pytest_configure(config):
    """Compiling is most of the tests' time, so their processes share what they compile."""
    gc.set_threshold(100_000)  # tracing makes many small objects, and few cycles
    # The workers already fill the cores, so further threads would only compete with them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Level 1 compiles a tenth faster. The tests of several devices keep XLA's default.
    flags = "--xla_cpu_parallel_codegen_split_count=1 --xla_backend_optimization_level=1"
    os.environ.setdefault("XLA_FLAGS", flags)
    if "JAX_COMPILATION_CACHE_DIR" in os.environ:
        return
    folder = tempfile.TemporaryDirectory()
    config.add_cleanup(folder.cleanup)
    settings = {
        "jax_compilation_cache_dir": folder.name,
        "jax_compilation_cache_max_size": 1 << 32,  # a limit makes JAX lock the files
        "jax_persistent_cache_min_compile_time_secs": 0.15,
        "jax_traceback_in_locations_limit": 1,
    }
    for name, value in settings.items():
        os.environ[name.upper()] = str(value)
        jax.config.update(name, value)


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
