"""Running sessions under each back end, for the conformance suite and the benchmark."""

import os

import pytest

from harness import User

GUEST = "/var/cache/sandboxd-tests/guest"  # tests/need-guest fills it
MICROVM = {"kernel": f"{GUEST}/vmlinuz", "initramfs": f"{GUEST}/initramfs"}
RUNSC = os.environ.get("SBX_TEST_RUNSC", "/usr/bin/runsc")

# The test VM runs what is not `heavy`.
BACKENDS = [
    pytest.param("native", marks=pytest.mark.heavy),
    pytest.param("microvm", marks=pytest.mark.heavy),
    "gvisor",
]


def configuration(backend):
    """The sandboxd.json under which this back end works on a test machine."""
    return {"version": 1, "backends": {**MICROVM, "emulation": True, "runsc": RUNSC}}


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
