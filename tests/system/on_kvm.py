"""The microVM on KVM. It loads a kernel module, so only `make test-kvm` runs it, in a test machine."""

import os
import subprocess

import pytest

from backends import MICROVM, guest_of, qemu_of
from harness import PROBE, machine


@pytest.mark.skipif("SBX_TEST_VM" not in os.environ, reason="loads a kernel module: `make test-kvm` runs it")
def test_kvm_runs_the_guest_for_those_who_may_use_it(daemons):
    subprocess.run(["modprobe", "kvm-amd"], check=True)
    os.chown("/dev/kvm", 0, machine.TEAM_GID)
    os.chmod("/dev/kvm", 0o660)
    daemon = daemons(config={"version": 1, "backends": MICROVM})

    with guest_of(machine.BOB, daemon) as bob:
        assert "/dev/kvm" in bob.refusal()

    with guest_of(machine.ALICE, daemon) as alice:
        running = alice.start(f"echo ready; read line; uname -r; echo $line >made; {PROBE} read ~/.netrc; "
                              "exit 7", "--memory", "256M", "--cpus", "1")
        assert "anon_inode:kvm-vm" in [os.readlink(fd) for fd in (qemu_of(daemon) / "fd").iterdir()]
        result = running.finish("typed\n")
        release, hidden = result.out.split()
        assert result.status == 7 and release != os.uname().release and hidden != "ok"
        assert alice.path("made").read_text() == "typed\n" and alice.path("made").stat().st_uid == alice.uid
