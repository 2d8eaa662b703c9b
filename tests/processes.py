"""Running Python in a child process that imports this checkout."""

import os
import socket
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def start_python(*arguments, cwd=ROOT, **environment):
    environment = os.environ | {"PYTHONPATH": str(ROOT), "MPLBACKEND": "agg"} | environment
    pipes = dict.fromkeys(("stdout", "stderr"), subprocess.PIPE)
    command = [sys.executable, *map(str, arguments)]
    return subprocess.Popen(command, cwd=cwd, env=environment, text=True, **pipes)


def run_python(*arguments, **options):
    process = start_python(*arguments, **options)
    printed, errors = process.communicate()
    assert process.returncode == 0, errors
    return printed


FOUR_DEVICES = {"XLA_FLAGS": "--xla_force_host_platform_device_count=4", "JAX_PLATFORMS": "cpu"}


def run_two_processes(script, *arguments):
    """What each prints, when the two are joined by `jax.distributed` on loopback."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    joining = (
        "import jax\njax.distributed.initialize({0!r}, 2, {1}, coordinator_bind_address={0!r})\n"
    )
    processes = [
        start_python("-c", joining.format(address, rank) + script, *arguments, JAX_PLATFORMS="cpu")
        for rank in (0, 1)
    ]
    try:
        results = [process.communicate(timeout=400) for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert not any(process.returncode for process in processes), results
    return [printed for printed, _ in results]
