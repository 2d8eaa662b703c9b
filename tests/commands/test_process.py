"""A command as a process: its cache of compilations, Ctrl-C, and running out of memory."""

import os
import signal
import sys

import pytest

from _jaxquake import compilations
from tests.commands import toy
from tests.processes import start_python

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it moves the cache as Linux does")
# A shell starts its background jobs deaf to Ctrl-C.
PROGRAM = """
import signal
from tests.commands.toy import main
signal.signal(signal.SIGINT, signal.default_int_handler)
raise SystemExit(main())
"""


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("JAX_COMPILATION_CACHE")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    return tmp_path / "jaxquake"


def compile_once(**environment):
    printed, errors = start_python("-c", PROGRAM, "toy", "compile", **environment).communicate()
    assert not errors
    return printed.strip()


def test_a_second_run_reuses_the_first_and_mends_what_a_kill_cut_short(cache):
    assert compile_once() == "compiled" and cache.stat().st_mode & 0o777 == 0o700
    for path in cache.glob("[!.]*"):
        path.write_bytes(path.read_bytes()[:4])
    assert [compile_once(), compile_once()] == ["compiled", "reused"]


def test_the_users_own_folder_is_used(cache, tmp_path):
    assert compile_once(JAX_COMPILATION_CACHE_DIR=str(tmp_path / "own")) == "compiled"
    assert any((tmp_path / "own").iterdir()) and not cache.exists()


def test_a_folder_that_is_open_to_others_or_cannot_be_made_is_not_used(cache):
    assert compilations._folder() == cache
    cache.chmod(0o777)
    assert compilations._folder() is None
    cache.rmdir()
    cache.touch()
    assert compilations._folder() is None


def test_ctrl_c_ends_a_command_that_is_in_compiled_code():
    with start_python("-c", PROGRAM, "toy", "block") as process:
        try:
            assert process.stdout.readline() == "blocked\n"
            process.send_signal(signal.SIGINT)
            _, errors = process.communicate(timeout=120)
        finally:
            process.kill()
    assert process.returncode == 130
    assert errors.count("program: interrupted") == 1 and "Traceback" not in errors


def test_running_out_of_memory_is_one_line(capsys):
    assert toy.main(["toy", "allocate"]) == 1
    assert capsys.readouterr().err.startswith("program: out of memory")
