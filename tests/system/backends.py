"""Running sessions under each back end, for the tests and for the benchmark, which has no pytest."""

import contextlib
import os
from pathlib import Path

from harness import User, descendants, wait_until
from harness.process import name_of

GUEST = "/var/cache/sandboxd-tests/guest"  # tests/need-guest fills it
MICROVM = {"kernel": f"{GUEST}/vmlinuz", "initramfs": f"{GUEST}/initramfs"}
RUNSC = os.environ.get("SBX_TEST_RUNSC", "/usr/bin/runsc")


def configuration(**changes):
    """The sandboxd.json under which every back end works on a test machine."""
    return {"version": 1, "backends": {**MICROVM, "emulation": True, "runsc": RUNSC, **changes}}


class Guest(User):
    """A user whose sessions all have one back end."""

    def __init__(self, account, daemon, backend):
        super().__init__(account, daemon)
        self.backend = backend

    def spawn(self, *arguments, **options):
        return super().spawn("--backend", self.backend, *arguments, **options)

    def run(self, *arguments, **options):
        return super().run("--backend", self.backend, *arguments, **options)

    def lasting(self, *arguments, **options):
        return super().lasting("--backend", self.backend, *arguments, **options)


@contextlib.contextmanager
def guest_of(account, daemon, backend="microvm"):
    with contextlib.closing(Guest(account, daemon, backend)) as user:
        yield user
    daemon.check_output()


def qemu_of(daemon):
    (pid,) = wait_until(lambda: [pid for pid in descendants(daemon.pid) if name_of(pid).startswith("qemu")])
    return Path(f"/proc/{pid}")
