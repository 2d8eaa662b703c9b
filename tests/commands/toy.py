"""A command that does what its argument says, in the real commands' dispatcher."""

import hashlib
import sys

from _jaxquake.dispatch import dispatch


def add_options(parser):
    parser.add_argument("action")


def run(options):
    import jax

    if options.action == "block":
        print("blocked", flush=True)
        # Like the compiler, this returns to Python only when it is done.
        hashlib.pbkdf2_hmac("sha256", b"", b"", 2**31 - 1)
    if options.action == "allocate":
        jax.numpy.zeros(1 << 46).block_until_ready()
    events = []
    jax.monitoring.register_event_listener(lambda name, **_: events.append(name))
    assert jax.jit(lambda x: 2 * x)(1.5) == 3
    print("reused" if any(name.endswith("cache_hits") for name in events) else "compiled")
    return 0


def main(arguments=None):
    return dispatch("program", "", [sys.modules[__name__]], arguments)
