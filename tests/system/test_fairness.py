"""What one caller sends cannot take the daemon from another."""

import json
import socket

import pytest

MIB = 1 << 20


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


def test_a_refused_caller_cannot_make_the_daemon_hold_a_long_line(alice, daemons):
    rpc = alice.on(daemons(config={"allow_connect": False})).connect()
    with pytest.raises(ConnectionError):
        rpc.send(b" " * 4 * MIB)
    assert rpc.receive().kind == "forbidden"
    served = alice.connect()
    served.send(b" " * 4 * MIB)
    assert served.call("daemon.info").result["protocol"] == 1
