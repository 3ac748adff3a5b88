"""The microVM, beyond what test_conformance.py asks of every back end."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import threading
import time

import pytest

from backends import MICROVM, configuration, guest_of, qemu_of
from harness import CHECKOUT, PROBE, Daemon, denials, events, machine
from harness import patience, wait_until
from harness.process import status_of
from screen import CTRL_C, CTRL_Z, PROMPT, screens

heavy = pytest.mark.heavy


@pytest.fixture(scope="module")
def emulating(throw_away_machine):
    with contextlib.closing(Daemon(config=configuration())) as daemon:
        yield daemon.start()


@pytest.fixture
def guest(emulating):
    with guest_of(machine.ALICE, emulating) as user:
        yield user


def answers(user, session, *operations):
    return user.exec(session, "".join(f"{PROBE} {each}\n" for each in operations)).ok().out.split()


@heavy
def test_the_runtime_is_confined_as_a_command_and_rules_hold_inside_the_guest(guest):
    flags = guest.policy(syscalls={"deny": ["getsid"]})
    session = guest.lasting(*flags, "--protect", "/var/tmp/kept", "--hide", "/proc/cpuinfo", "--pids", 8,
                            "--memory", "300M")
    qemu = qemu_of(guest.daemon)
    status = status_of(qemu.name)
    assert set(status["Uid"]) == {str(guest.uid)} and int(status["CapPrm"][0], 16) == 0
    assert (status["NoNewPrivs"], status["Seccomp"]) == (["1"], ["2"])
    assert (qemu / "environ").read_text() == ""
    assert all(os.readlink(qemu / "ns" / kind) != os.readlink(f"/proc/self/ns/{kind}")
               for kind in ("mnt", "net", "pid"))
    assert session in (qemu / "cgroup").read_text()

    assert answers(guest, session, "syscall getpgid 0", "syscall getsid 0", "write /var/tmp/other",
                   "write /var/tmp/kept", "fork 6", "fork 8") == [
        "ok", "EPERM", "ok", "EACCES", "ok", "EAGAIN"]
    sizes = guest.exec(session, "wc -c </proc/cpuinfo; wc -c </proc/meminfo; date +%s").ok().out.split()
    assert sizes[0] == "0" and sizes[1] != "0" and abs(int(sizes[2]) - time.time()) < 60

    assert guest.exec(session, f"exec {PROBE} allocate 300").status == 128 + signal.SIGKILL
    guest.exec(session, "true").ok()
    records = guest.log(session)
    assert [record["limit"] for record in events(records, "limit")] == ["pids", "memory"]
    assert [record["reason"] for record in events(records, "finish")][-2:] == ["memory", "exited"]
    assert [(each["target"], each["rule"]) for each in denials(records) if not each.get("quiet")] == [
        ("getsid", "syscalls.deny"), ("/var/tmp/kept", "files.protect")]

    running = guest.start_exec(session, "echo ready; sleep 600")
    os.kill(int(qemu.name), signal.SIGKILL)
    assert running.finish().status != 0
    (end,) = wait_until(lambda: events(guest.log(session), "exit"))
    assert end["reason"] == "failed" and "the runtime was ended by signal 9" in json.dumps(end)


@heavy
def test_jobs_stop_and_go_on_and_outlive_their_streams(guest):
    guest.workspace = guest.folder("/tmp")
    session = guest.lasting("--protect", "kept")
    assert guest.exec(session, "echo a >made; echo b >kept").status != 0
    assert os.listdir(guest.workspace) == ["made"]
    script = "(until grep -q stopped /proc/$$/status; do :; done; sleep 0.2; kill -CONT $$) &" \
             "kill -STOP $$; echo on"
    assert guest.exec(session, script).ok().out == "on\n"

    guest.exec(session, "cd /tmp; mkfifo go gone; (read x <go; echo late; echo alive >gone) &").ok()
    assert guest.exec(session, "echo >/tmp/go; cat /tmp/gone").ok().out == "alive\n"
    mixed = guest.exec(session, "for n in 1 2 3; do echo o$n; echo e$n >&2; done", stderr=subprocess.STDOUT)
    assert mixed.ok().out.split() == ["o1", "e1", "o2", "e2", "o3", "e3"]
    long = "x" * 100_000
    assert guest.sbxctl("exec", session, "echo", *[long] * 5).ok().out.split() == [long] * 5

    with screens(guest) as make:
        screen = make().shell()
        screen.enter(f"for n in 1 2; do sbxctl exec {session} sh -c 'echo ready; exec cat'; done")
        screen.expect("ready")
        screen.type(CTRL_C)
        assert screen.status() == 128 + signal.SIGINT

        screen.enter(f"sbxctl exec {session} sh -c 'echo ready; read line; echo got $line; exit 4'")
        screen.expect("ready")
        screen.type(CTRL_Z)
        screen.expect(rf"Stopped(.|\n)*{PROMPT}")
        screen.enter("fg")
        screen.await_raw()
        screen.type("this\r")
        screen.expect("got this")
        assert screen.status() == 4


@heavy
def test_what_a_command_has_sent_arrives_after_it_exits(guest):
    received = []

    def count(server):
        with server.accept()[0] as link, link.makefile("rb") as stream:
            received.append(len(stream.read()))

    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(patience())
        port = server.getsockname()[1]
        thread = threading.Thread(target=count, args=[server])
        thread.start()
        guest.run("--host-port", port, "bash", "-c", f"head -c 4000000 /dev/zero >/dev/tcp/::1/{port}").ok()
        thread.join()
    assert received == [4_000_000]


@heavy
def test_a_root_caller_does_not_own_the_guests_kernel(emulating):
    with guest_of(machine.ROOT, emulating) as root:
        refused = ["write /proc/sys/kernel/core_pattern", "write /proc/sysrq-trigger", "read /proc/1/mem",
                   "write /sys/kernel/profiling", "read /dev/vport0p1", "syscall unshare 0x10000000"]
        allowed = ["write new", "read /proc/sys/kernel/core_pattern"]
        assert root.succeeding(refused + allowed) == allowed


@heavy
def test_what_a_guest_cannot_have_refuses_the_session(guest):
    for flags, reason in [
            (["--device", "/dev/zero"], "devices: /dev/zero (from command line) cannot be passed"),
            (["--memory", "100M"], "a guest needs at least 256M"),
            (["--hide", MICROVM["kernel"]], f"must let the session read the host's {MICROVM['kernel']}"),
            (guest.policy(files={"cache": ["/usr/lib/extra"]}), "could replace a part of QEMU"),
            (guest.policy(files={"cache": ["/run/qemu"]}), "a part of QEMU")]:
        assert reason in guest.refusal(*flags)


@heavy
def test_a_runtime_that_does_not_start_is_explained_and_nothing_runs(guest, daemons):
    broken = guest.daemon.folder / "broken"
    broken.write_bytes(b"not a kernel, and no archive")
    for change, reason in [({"kernel": "/srv/absent"}, "must run sandboxd-build-guest"),
                           ({"kernel": str(broken)}, "the runtime ended with status 1; it said: qemu"),
                           ({"initramfs": str(broken)}, "agent: the initramfs is not one")]:
        assert reason in guest.on(daemons(config=configuration(**change))).refusal()


@heavy
def test_the_runtime_cannot_share_proc_and_bad_bytes_from_it_end_the_session(guest, daemons):
    mock = guest.daemon.folder / "mock-qemu"
    mock.write_text(f"""#!/bin/bash
        {PROBE} read /etc/passwd; {PROBE} read /proc/self/status; {PROBE} write /proc/self/comm
        [[ $* =~ id=channel,fd=([0-9]+) ]] && echo 'this is no frame at all' >&"${{BASH_REMATCH[1]}}"
        exec sleep 600""")
    mock.chmod(0o755)
    said = guest.on(daemons(config=configuration(qemu=str(mock)))).refusal()
    assert "the guest broke the protocol; it said: ok EACCES EACCES" in said


@heavy
def test_without_the_administrators_word_nothing_is_emulated(guest, daemons):
    """Whatever this machine has, the daemon finds a /dev/kvm that is no KVM, or none."""
    with contextlib.ExitStack() as stack:
        if os.path.exists("/dev/kvm"):
            stack.enter_context(machine.mounted("/dev/null", "/dev/kvm", flags=machine.MS_BIND))
        assert "kvm" in guest.on(daemons(config={"version": 1, "backends": MICROVM})).refusal()


@heavy
def test_the_guests_builder_refuses_what_is_no_kernel_and_keeps_the_old_guest(root):
    root.write("guest/vmlinuz", "old")
    root.write("package/DEBIAN/control",
               "Package: empty\nVersion: 1\nArchitecture: all\nMaintainer: none\nDescription: none\n")
    root.host("dpkg-deb", "--build", "package", "empty.deb").ok()
    for package, reason in ("empty.deb", "holds no kernel"), ("absent.deb", "needs a kernel package"):
        result = root.host(CHECKOUT / "units/sandboxd-build-guest", "--package", package, "guest")
        assert result.status == 1 and reason in result.err
    assert os.listdir(root.path("guest")) == ["vmlinuz"] and root.path("guest/vmlinuz").read_text() == "old"

    os.chown(root.workspace, machine.ALICE.uid, -1)
    result = root.host(CHECKOUT / "units/sandboxd-build-guest", "--package", "empty.deb", "guest")
    assert result.status == 1 and f"another user can change {root.workspace};" in result.err
