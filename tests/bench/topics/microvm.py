"""The microVM's start beside bare QEMU's, with the same command line and kernel and a minimal process 1.

It emulates, unless SBX_BENCH_KVM=1 says that this machine's KVM works and that anyone may open /dev/kvm.
"""

import os
import shutil
import time

from backends import MICROVM
from frame import at_most, sandboxed, stopwatch
from harness import Daemon, events
from harness.machine import BUILD


def bare_command(alice):
    """That of the last session's QEMU."""
    shutil.copy(BUILD / "tests/bench/bare-init", alice.path("init"))
    script = 'echo init | cpio --quiet -oH newc | cat - "$0" >initramfs'
    alice.host("sh", "-c", script, MICROVM["initramfs"]).ok()
    argv = events(alice.log(), "exec")[0]["argv"]
    argv[argv.index("-initrd") + 1] = "initramfs"
    argv[argv.index("-chardev") + 1] = "null,id=channel"
    return argv


def bare_start(alice, argv):
    began = time.monotonic()
    qemu = alice.spawn_host(*argv)
    assert qemu.readline().strip() == "status 0"
    qemu.kill()
    qemu.wait()
    return (time.monotonic() - began) * 1000


def measure(bench, alice):
    emulation = os.environ.get("SBX_BENCH_KVM") != "1"
    daemon = Daemon(config={"version": 1, "backends": {**MICROVM, "emulation": emulation}}).start()
    try:
        user, ours = alice.on(daemon), sandboxed(["true"], "--backend", "microvm")
        stopwatch(user, ours)
        argv = bare_command(user)
        bench.compare(f"start to exit of `true` in a microVM, {'emulated' if emulation else 'on KVM'}", "ms",
                      {"bare QEMU": lambda: bare_start(user, argv),
                       "sandboxd": lambda: stopwatch(user, ours)},
                      rounds=21, target=at_most(1.3))
    finally:
        daemon.close()
