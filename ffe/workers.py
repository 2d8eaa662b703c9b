"""Calls made in child processes, so that a crash or a hang costs only that call.

A child is a fresh interpreter that never imports the user's script, which therefore needs no
`__main__` guard. `call` blocks and is safe from any thread, so any executor can drive it, and
OpenSees' one global model is never shared.
"""

from __future__ import annotations

import atexit
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any, cast

# OpenSees leaks a little memory with each model, which a new process gives back.
_CALLS_PER_CHILD = 100
_IDLE_SECONDS = 60.0
_START_SECONDS = 300.0
_CHILD_ENVIRONMENT = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "JAX_PLATFORMS": "cpu"}

# By process id, because a forked process must not talk to its parent's children.
_idle: defaultdict[int, list[_Child]] = defaultdict(list)


class Crashed(RuntimeError):
    """The child process died during a call."""


class TimedOut(RuntimeError):
    """The call took too long, and its process was ended."""


def call(function: Callable[[Any], Any], argument: Any, timeout: float) -> Any:
    """Return `function(argument)`, or raise what it raised, `Crashed` or `TimedOut`."""
    child = _take_child()
    try:
        returned, result = child.exchange((function, argument), timeout)
    except BaseException:
        child.close()
        raise
    child.calls += 1
    if child.calls < _CALLS_PER_CHILD:
        _idle[os.getpid()].append(child)
    else:
        child.close()
    if not returned:
        raise result
    return result


def _take_child() -> _Child:
    atexit.unregister(close_idle)
    atexit.register(close_idle)
    with suppress(IndexError):
        while True:
            child = _idle[os.getpid()].pop()
            if child.process.poll() is None:
                return child
            child.close()
    return _Child()


def close_idle() -> None:
    """End the children that are waiting for work. Each also ends by itself after a minute."""
    with suppress(IndexError):
        while True:
            _idle[os.getpid()].pop().close()


class _Child:
    def __init__(self) -> None:
        self.calls, self.log = 0, tempfile.TemporaryFile()  # noqa: SIM115
        path = os.pathsep.join(os.path.abspath(entry) for entry in sys.path)  # noqa: PTH100
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", "from ffe.workers import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
            env=os.environ | _CHILD_ENVIRONMENT | {"PYTHONPATH": path},
        )
        self.requests = cast(IO[bytes], self.process.stdin)
        self.replies = cast(IO[bytes], self.process.stdout)

    def exchange(self, request: tuple[Any, Any], timeout: float) -> tuple[bool, Any]:
        if not self.calls:
            # The clock starts once the child has imported what the function needs.
            self._ask((callable, request[0]), _START_SECONDS)
        return self._ask(request, timeout)

    def _ask(self, request: tuple[Any, Any], timeout: float) -> tuple[bool, Any]:
        message, late = pickle.dumps(request), threading.Event()

        def give_up() -> None:
            late.set()
            self.process.kill()

        timer = threading.Timer(timeout, give_up)
        timer.daemon = True
        timer.start()
        try:
            self.requests.write(message)
            self.requests.flush()
            return cast(tuple[bool, Any], pickle.load(self.replies))
        except (EOFError, OSError, pickle.UnpicklingError):
            code = self.process.wait()
            if late.is_set():
                raise TimedOut(f"the analysis took longer than {timeout:g} s") from None
            self.log.seek(0)
            last_words = self.log.read()[-1000:].decode(errors="replace")
            raise Crashed(f"a worker ended with code {code}. {last_words}".strip()) from None
        finally:
            timer.cancel()

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        for file in (self.requests, self.replies, self.log):
            with suppress(BrokenPipeError):
                file.close()


def serve() -> None:
    """The child's loop. It ends when its parent closes the pipe, dies, or leaves it idle."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Whatever a library prints goes to the log, and not into the replies.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    while True:
        idle = threading.Timer(_IDLE_SECONDS, os._exit, [0])
        idle.daemon = True
        idle.start()
        if not sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
            return
        idle.cancel()
        function, argument = pickle.load(sys.stdin.buffer)
        try:
            reply = True, function(argument)
        except Exception as error:
            reply = False, error
        pickle.dump(reply, replies)
        replies.flush()
