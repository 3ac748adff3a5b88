"""What one caller sends cannot take the daemon from another, or loosen their own limits."""

import json
import os
import signal
import socket

import pytest

from harness import denials, machine, wait_until
from harness.process import state_of
from harness.rpc import PARSE_ERROR

MIB = 1 << 20


def test_a_long_grace_does_not_outlast_the_timeout(alice):
    rpc = alice.connect()
    started = rpc.run(["sh", "-c", "trap '' TERM; touch up; sleep 1000"], policy={"limits": {"timeout": 2}})
    wait_until(alice.path("up").exists)
    ending = rpc.call("session.stop", {"session": started.result["session"], "grace": 3_600_000}).result
    assert ending["signal"] == signal.SIGKILL


def test_a_byte_out_of_band_is_read_like_any_other(alice):
    rpc = alice.connect()
    try:
        rpc.socket.send(b"x", socket.MSG_OOB)
    except OSError:
        rpc.socket.send(b"x")  # this kernel has no such bytes on Unix sockets
    rpc.send(b"\n")
    assert rpc.receive().error["code"] == PARSE_ERROR


@pytest.mark.heavy
def test_costly_requests_wait_while_another_user_is_served(alice, bob, daemons):
    daemon = daemons()
    crowd = [alice.on(daemon).connect() for _ in range(30)]
    other = bob.on(daemon).connect()
    for rpc in (*crowd, other):
        rpc.call("daemon.info")
    for rpc in crowd:
        rpc.request("daemon.info", {"x": [{}] * 40_000})
    assert other.wait(other.run(["true"]))["exit_code"] == 0
    for rpc in crowd:
        rpc.socket.setblocking(False)
    with pytest.raises(BlockingIOError):
        for rpc in crowd:
            rpc.socket.recv(1, socket.MSG_PEEK)


@pytest.mark.heavy
def test_a_burst_of_starts_leaves_room_for_another_user(alice, bob, daemons):
    daemon = daemons()
    rpc, other = alice.on(daemon).connect(), bob.on(daemon).connect()
    batch = [{"jsonrpc": "2.0", "id": number, "method": "session.run", "params": {}} for number in range(21)]
    rpc.send((json.dumps(batch).encode() + b"\n") * 20)
    assert other.wait(other.run(["true"]))["exit_code"] == 0
    assert {each["error"]["data"]["kind"] for each in rpc.receive().message} == {"invalid"}


@pytest.mark.heavy
def test_a_long_start_record_leaves_the_log_its_room(alice, daemons):
    alice = alice.on(daemons(config={"log_size": "1M"}))
    alice.run("--", "sh", "-c", "! touch ~/outside", *["x" * 100_000] * 12).ok()
    assert denials(alice.log(), "write") and alice.log()[-1]["dropped"] == 0


@pytest.mark.heavy
def test_an_environment_that_no_program_could_get_is_refused(alice):
    rpc = alice.connect()
    assert rpc.run(["true"], env={"A_TOKEN": "x" * 7 * MIB}).kind == "invalid"
    assert rpc.wait(rpc.run(["/bin/true"], env={"A_TOKEN": "x" * 5 * MIB}))["exit_code"] == 0


def test_a_refused_caller_cannot_make_the_daemon_hold_a_long_line(alice, daemons):
    rpc = alice.on(daemons(config={"allow_connect": False})).connect()
    with pytest.raises(ConnectionError):
        rpc.send(b" " * 4 * MIB)
    assert rpc.receive().kind == "forbidden"
    served = alice.connect()
    served.send(b" " * 4 * MIB)
    assert served.call("daemon.info").result["protocol"] == 1


def test_a_second_proc_shows_no_host_process(alice):
    with machine.mounted("proc", alice.folder(), "proc") as folder:
        assert alice.host("ls", folder).ok().out
        assert alice.run("ls", folder).ok().out == ""


def test_a_second_proc_stays_covered_when_the_way_to_it_is_opened(alice):
    folder = alice.mkdir("closed/proc")
    alice.write("closed/file", "reached\n")
    machine.mount("proc", folder, "proc")
    try:
        folder.parent.chmod(0)
        assert alice.sh("chmod 755 closed; cat closed/file; ls closed/proc").ok().out == "reached\n"
        assert alice.host("ls", folder).ok().out
    finally:
        machine.unmount(folder)


def test_a_session_whose_helpers_are_stopped_can_still_be_ended(alice):
    rpc = alice.connect()
    started = rpc.run(["sleep", "1000"]).result
    guard = alice.daemon.guard(started["pid"])
    alice.host("kill", "-STOP", guard).ok()
    wait_until(lambda: state_of(guard) == "T")
    assert rpc.call("session.stop", {"session": started["session"], "grace": 0}).result["reason"] == "stopped"
    wait_until(lambda: not os.path.exists(f"/proc/{guard}"))


def test_root_reaches_another_users_session_by_id_and_not_by_name(alice, root):
    running = alice.start("echo ready; read line", "--name", "private-name")
    rpc = root.connect()
    assert rpc.call("session.log", {"session": "private-name"}).kind == "not_found"
    assert rpc.call("session.log", {"session": running.session}).result["running"]
