"""JSON-RPC 2.0 with descriptors, as a client of one's own meets it."""

import base64
import errno
import json
import os
import resource
import select
import signal
import socket
from pathlib import Path

import pytest

from harness import events, is_alive, parse_log, patience, wait_until
from harness.rpc import INVALID_REQUEST, METHOD_NOT_FOUND, PARSE_ERROR


def request(number, method="daemon.info", **more):
    return {"jsonrpc": "2.0", "id": number, "method": method, **more}


def notification(method="daemon.info", **more):
    return {"jsonrpc": "2.0", "method": method, **more}


def as_base64(data):
    return {"base64": base64.b64encode(data).decode()}


def output_of(rpc, argv, **params):
    with open(os.memfd_create("output"), "rb") as output:
        started = rpc.run(argv, [output.fileno()], stdio=[None, 0, None], **params)
        assert rpc.wait(started)["exit_code"] == 0
        output.seek(0)
        return output.read()


def test_the_daemon_describes_itself(alice):
    reply = alice.connect().call("daemon.info")
    assert set(reply.message) == {"jsonrpc", "id", "result"} and reply.message["jsonrpc"] == "2.0"
    assert reply.result["protocol"] == 1
    assert reply.result["version"] in alice.daemon.run("--version").ok().out
    assert reply.result["checks"]


def test_an_id_comes_back_as_it_was_sent(alice):
    rpc = alice.connect()
    for number in (0, -1, 2**63 - 1, 1.5, "", "7", "é\n", None):
        rpc.send(request(number))
        reply = rpc.receive()
        assert reply.result and repr(reply.message["id"]) == repr(number)


def test_a_notification_gets_no_answer_even_if_it_fails(alice):
    rpc = alice.connect()
    for message in (notification(), notification("no.such"), notification("session.wait", params={"x": 1}),
                    [notification(), notification("no.such")]):
        rpc.send(message)
    rpc.send(request("last"))
    assert rpc.receive().message["id"] == "last"


def test_a_notification_is_carried_out(alice):
    running = alice.start()
    alice.connect().send(notification("session.stop", params={"session": running.session}))
    assert running.wait(patience()) == 128 + signal.SIGTERM


def test_a_batch_is_answered_in_one_array(alice):
    rpc = alice.connect()
    rpc.send([request(1), notification(), request(2, "no.such"), 7, {"foo": "boo"}, [request(3)]])
    answers = [(each["id"], each.get("error", {}).get("code")) for each in rpc.receive().message]
    assert sorted(answers, key=str) == [(1, None), (2, METHOD_NOT_FOUND), *[(None, INVALID_REQUEST)] * 3]


def test_a_batch_shares_its_descriptors_by_index(alice):
    rpc, outputs = alice.connect(), [os.memfd_create("output") for _ in range(2)]
    rpc.received_fds += outputs
    rpc.send([request(n, "session.run", params={"argv": ["/bin/echo", str(n)], "cwd": str(alice.workspace),
                                                "stdio": [None, n, None]}) for n in range(2)], outputs)
    reply = rpc.receive()
    results = {answer["id"]: answer["result"] for answer in reply.message}
    assert sorted(results[n][key] for n in range(2) for key in ("pidfd", "audit_fd")) == [0, 1, 2, 3]

    rpc.send([request(n, "session.wait", params={"session": results[n]["session"]}) for n in range(2)])
    assert [answer["result"]["exit_code"] for answer in rpc.receive().message] == [0, 0]
    for n in range(2):
        assert os.pread(outputs[n], 99, 0) == b"%d\n" % n
        start = parse_log(os.pread(reply.fds[results[n]["audit_fd"]], 1 << 20, 0).decode())[0]
        assert start["session"] == results[n]["session"]


def test_lines_may_come_in_pieces_or_together(alice):
    rpc = alice.connect()
    for byte in json.dumps(request("é"), ensure_ascii=False).encode() + b"\r\n":
        rpc.send(bytes([byte]))
    rpc.send(b"".join(json.dumps(request(n)).encode() + b"\n" for n in range(50)))
    assert [rpc.receive().message["id"] for _ in range(51)] == ["é", *range(50)]


def test_a_byte_out_of_band_is_read_like_any_other(alice):
    rpc = alice.connect()
    try:
        rpc.socket.send(b"x", socket.MSG_OOB)
    except OSError:
        rpc.socket.send(b"x")  # this kernel has no such bytes on Unix sockets
    rpc.send(b"\n")
    assert rpc.receive().error["code"] == PARSE_ERROR


def test_socat_is_client_enough(alice):
    line = json.dumps(request(1, "session.run", params={"argv": ["/bin/true"], "cwd": str(alice.workspace)}))
    answer = alice.host("socat", "-t", patience(), "-", f"UNIX-CONNECT:{alice.daemon.socket}",
                        input=json.dumps(request(1)) + "\n")
    assert answer.json()["result"]["protocol"] == 1
    client = alice.spawn_host("socat", "-", f"UNIX-CONNECT:{alice.daemon.socket}")
    client.send(line + "\n")
    session = json.loads(client.readline())["result"]["session"]
    client.send(json.dumps(request(2, "session.wait", params={"session": session})) + "\n")
    assert json.loads(client.readline())["result"] == {"exit_code": 0, "signal": None, "reason": "exited"}


def test_only_argv_and_cwd_are_required(alice):
    rpc = alice.connect()
    script = 'seen=$(readlink /proc/$$/fd/0 /proc/$$/fd/1 /proc/$$/fd/2); echo "$seen" >seen'
    started = rpc.call("session.run", {"argv": ["/bin/sh", "-c", script], "cwd": str(alice.workspace)})
    assert rpc.wait(started) == {"exit_code": 0, "signal": None, "reason": "exited"}
    assert alice.path("seen").read_text().split() == ["/dev/null"] * 3
    assert output_of(rpc, ["/usr/bin/env"], env=None) == b""


def test_the_pid_and_the_pidfd_are_the_commands(alice):
    rpc = alice.connect()
    started = rpc.run(["sleep", "600"])
    pid, pidfd = started.result["pid"], started.fd("pidfd")
    wait_until(lambda: Path(f"/proc/{pid}/cmdline").read_bytes() == b"sleep\x00600\x00", "the exec")
    assert f"Pid:\t{pid}\n" in Path(f"/proc/self/fdinfo/{pidfd}").read_text()
    assert not select.select([pidfd], [], [], 0)[0]

    send = f"import signal; signal.pidfd_send_signal({pidfd}, signal.SIGUSR1)"
    alice.host("/usr/bin/python3", "-c", send, pass_fds=[pidfd]).ok()
    assert select.select([pidfd], [], [], patience())[0]
    assert rpc.wait(started) == {"exit_code": None, "signal": signal.SIGUSR1, "reason": "signaled"}


def test_the_audit_fd_is_the_log_and_cannot_be_written(alice):
    rpc = alice.connect()
    started = rpc.run(["true"])
    rpc.wait(started)
    assert parse_log(os.read(started.fd("audit_fd"), 1 << 20).decode()) == alice.log()
    with pytest.raises(OSError) as refusal:
        os.write(started.fd("audit_fd"), b"{}\n")
    assert refusal.value.errno == errno.EBADF


def test_a_wait_holds_up_no_other_request(alice):
    rpc = alice.connect()
    session = {"session": rpc.run(["sleep", "600"]).result["session"]}
    waiting = rpc.request("session.wait", session)
    assert [each["state"] for each in rpc.call("session.list").result["sessions"]] == ["running"]
    stopping = rpc.request("session.stop", session)
    outcomes = {reply.message["id"]: reply.result for reply in (rpc.receive(), rpc.receive())}
    assert outcomes[waiting] == outcomes[stopping] and outcomes[waiting]["reason"] == "stopped"
    assert alice.connect().call("session.wait", session).result == outcomes[waiting]


def test_closing_the_connection_ends_the_session(alice):
    with alice.connect() as rpc:
        started = rpc.run(["sleep", "600"])
        assert is_alive(started.result["pid"])
    assert alice.connect().wait(started)["reason"] == "disconnected"
    assert not is_alive(started.result["pid"])


def test_a_half_close_does_not(alice):
    rpc, (reader, writer) = alice.connect(), os.pipe()
    started = rpc.run(["sh", "-c", "read line; exit 7"], [reader], stdio=[0, None, None])
    os.close(reader)
    rpc.request("session.wait", {"session": started.result["session"]})
    rpc.socket.shutdown(socket.SHUT_WR)
    assert [each["state"] for each in alice.sessions()] == ["running"]
    os.close(writer)
    assert rpc.receive().result == {"exit_code": 7, "signal": None, "reason": "exited"}


def test_only_the_command_keeps_its_streams(alice):
    """So the reader of a pipe sees its end when the command closes it, not when the session ends."""
    rpc, (reader, writer) = alice.connect(), os.pipe()
    rpc.received_fds.append(reader)
    started = rpc.run(["sh", "-c", "exec sleep 600 >&-"], [writer], stdio=[None, 0, None])
    os.close(writer)
    assert select.select([reader], [], [], patience())[0] and os.read(reader, 1) == b""
    assert is_alive(started.result["pid"])


def test_bytes_that_are_not_utf8_arrive_as_they_are(alice):
    rpc, odd = alice.connect(), bytes(range(1, 256))
    folder = os.fsencode(alice.mkdir(os.fsdecode(b"caf\xe9 \n")))
    printed = output_of(rpc, ["printf", "%s|", as_base64(odd), "", "é"], cwd=as_base64(folder))
    assert printed == odd + "||é|".encode()
    assert events(alice.log(), "start")[0]["argv"][2] == as_base64(odd)
    assert output_of(rpc, ["/bin/pwd"], cwd=as_base64(folder)) == folder + b"\n"
    assert output_of(rpc, ["/usr/bin/env"], env={"A": as_base64(odd)}) == b"A=" + odd + b"\n"
    listed = ["Z=1", as_base64(b"\xff=\xfe"), "A="]
    assert output_of(rpc, ["/usr/bin/env"], env=listed) == b"Z=1\n\xff=\xfe\nA=\n"


def largest_stack():
    hard = resource.getrlimit(resource.RLIMIT_STACK)[1]
    resource.setrlimit(resource.RLIMIT_STACK, (1 << 25 if hard == resource.RLIM_INFINITY else hard, hard))


@pytest.mark.heavy
@pytest.mark.parametrize("word, count", [
    pytest.param(b"\x01" * 131071, 47, id="long-control"),
    pytest.param(b"\xff" * 131071, 47, id="long-binary"),
    pytest.param(b"x", 620_000, id="many"),
    pytest.param(b"caf\xe9-0000001.txt", 250_000, id="many-binary"),
])
def test_arguments_up_to_the_kernels_limit_arrive_as_they_are(alice, word, count):
    """With a large stack the kernel takes 6 MiB of them, pointers included, and 128 KiB in one."""
    argv = ["/bin/sh", "-c", "cat /proc/$$/cmdline", *[word] * count]
    printed = alice.run("--", *argv, preexec_fn=largest_stack).ok().raw
    assert printed.count(b"\0") == len(argv)
    assert hash(printed) == hash(b"".join(os.fsencode(each) + b"\0" for each in argv))
    assert alice.log()[-1]["event"] == "exit"


@pytest.mark.heavy
def test_more_binary_arguments_than_a_line_holds_are_refused_with_the_limit(alice):
    result = alice.run("touch", "ran", *[b"\xff"] * 270_000, preexec_fn=largest_stack)
    assert result.status == 125 and "262144" in result.err and not os.listdir(alice.workspace)


def test_a_large_environment_arrives_as_it_is(alice):
    added = {f"V{n}": os.fsdecode(bytes([n + 120]) * 100_000) for n in range(15)}
    inside = alice.run("env", "-0", env=added).ok().raw.split(b"\0")
    assert [os.fsdecode(each) for each in inside if each.startswith(b"V")] == [
        f"{name}={value}" for name, value in added.items()]


def test_an_argument_past_the_kernels_limit_fails_as_it_would_outside(alice):
    rpc = alice.connect()
    assert rpc.wait(rpc.run(["true", "x" * 131072]))["exit_code"] == 126
