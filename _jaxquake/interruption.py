"""Ctrl-C that ends a command promptly.

Python raises `KeyboardInterrupt` only once compiled code or the compiler returns, and loses it if
it lands in JAX's garbage-collection callback. Commands survive a kill, so a thread ends them.
"""

import os
import signal
import socket
import sys
import threading
import time

STATUS = 128 + signal.SIGINT
_SECONDS_TO_TIDY_UP = 1.0


class Notice:
    """Printed once, by whichever thread sees the interruption first."""

    def __init__(self, program: str) -> None:
        self._program, self._given = program, threading.Lock()

    def give(self) -> None:
        if self._given.acquire(blocking=False):
            advice = "Finished work is kept: repeat the command to go on"
            print(f"\n{self._program}: interrupted. {advice}", file=sys.stderr, flush=True)


def end_promptly(notice: Notice) -> None:
    """For the rest of the process. Call it from the main thread."""
    # A private pair, to which the C signal handler writes whatever the main thread is doing.
    listener, alarm = socket.socketpair()
    alarm.setblocking(False)
    signal.set_wakeup_fd(alarm.fileno())

    def watch() -> None:
        with listener, alarm:
            while listener.recv(1)[0] != signal.SIGINT:
                pass
            try:
                notice.give()
                time.sleep(_SECONDS_TO_TIDY_UP)
            finally:
                os._exit(STATUS)

    threading.Thread(target=watch, daemon=True).start()
