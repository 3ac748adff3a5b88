"""The manual's limits of size and number: the largest is accepted, and one more is refused with the limit."""

import json
import os

import pytest

from harness import SBXCTL, denials, events, wait_until
from mcp_clients import Client, text

pytestmark = pytest.mark.heavy

MIB = 1 << 20


def test_a_policys_parts(alice):
    sizes = [
        (4 * MIB, lambda n: "{}".ljust(n), "at most 4 MiB"),
        (1024, lambda n: {"extends": [], "files": {"then": [{}] * (n - 2)}}, "more than 1024 layers"),
        (4096, lambda n: {"extends": [], "env": {"drop": [f"V{i}" for i in range(n)]}}, "more than 4096"),
        (4095, lambda n: {"files": {"hide": [("/a" * n)[:n - 1] + "b"]}}, "longer than 4095 bytes"),
        (63, lambda n: {"files": {"hide": ["/".join("*" * n)]}}, "more than 63 names"),
        (4096, lambda n: {"network": {"proxy": "http://" + "@proxy.test".rjust(n - 7, "u")}}, "4096 bytes"),
        (255, lambda n: {"env": {"keep": ["V" * n]}}, "up to 255 bytes"),
        (1024, lambda n: {"auto_approve": ["a" * n]}, "to 1024 bytes"),
        (4_000_000, lambda n: {"limits": {"pids": n}}, "to 4000000"),
        (3650, lambda n: {"limits": {"timeout": f"{n}d"}}, "to 3650d"),
        (24, lambda n: {"approval_timeout": f"{n}h"}, "to 1d"),
    ]
    for most, make, words in sizes:
        largest, larger = (alice.sbxctl("policy", "explain", "-p", alice.write(
            "policy.json", policy if isinstance(policy, str) else json.dumps(policy)), "/")
            for policy in (make(most), make(most + 1)))
        largest.ok()
        assert larger.status == 125 and words in larger.err


def test_the_number_and_the_depth_of_policies(alice):
    def show(*names):
        return alice.sbxctl("policy", "show", *names)

    for n in range(257):
        alice.write(f"~/.config/sandboxd/policies/p{n}.json", '{"extends": []}')
        alice.write(f"~/.config/sandboxd/policies/d{n}.json",
                    json.dumps({"extends": [f"d{n - 1}"] * (n > 0)}))
    for fits, exceeds in [(["d63"], ["d65"]), ([f"p{n}" for n in range(255)], [f"p{n}" for n in range(257)])]:
        show(*fits).ok()
        assert "more than 256 policies, or more than 64 deep" in show(*exceeds).err


def test_a_file_of_the_administrators(daemons):
    daemon = daemons(start=False, config="{}".ljust(16 * MIB))
    daemon.run("--check-config").ok()
    daemon.configure("{}".ljust(16 * MIB + 1))
    result = daemon.run("--check-config")
    assert result.status != 0 and "sandboxd.json: a file may hold at most 16 MiB" in result.err


def test_a_requests_parts(alice):
    rpc, info = alice.connect(), {"jsonrpc": "2.0", "id": 1, "method": "daemon.info"}
    run = {"argv": ["true"], "cwd": str(alice.workspace), "env": alice.env}
    sizes = [
        (256, lambda n: [info] * n, "to 256 requests"),
        (1024, lambda n: {**info, "id": "i" * (n - 2)}, "at most 1024 bytes"),
        (2048, lambda n: {**info, "method": "session.log", "params": {"session": "s" * (n - 14)}},
         "2048 bytes"),
        (64, lambda n: {**info, "method": "session.run", "params": {**run, "name": "n" * n}}, "64"),
    ]
    for most, make, words in sizes:
        rpc.send(make(most))
        largest = rpc.receive()
        assert "error" not in largest.message or largest.kind == "not_found"
        rpc.send(make(most + 1))
        assert words in rpc.receive().error["message"]


def test_an_environment_that_no_program_could_get_is_refused(alice):
    rpc = alice.connect()
    assert rpc.run(["true"], env={"A_TOKEN": "x" * 7 * MIB}).kind == "invalid"
    assert rpc.wait(rpc.run(["/bin/true"], env={"A_TOKEN": "x" * 5 * MIB}))["exit_code"] == 0


def test_gits_settings(alice):
    alice.host("git", "init", "-q").ok()
    sizes = [(16 * MIB, lambda n: "#" * n), (100_000, lambda n: "[color]\n" + "ui\n" * n),
             (2048, lambda n: "[color]\n" + "k" * (n - len("color.")))]
    for most, make in sizes:
        alice.write("largest", make(most))
        alice.write("larger", make(most + 1))
        alice.sh("mv largest .git/config && ! mv larger .git/config").ok()
        assert "up to 16 MiB, 100000 settings and 2048 bytes a key" in denials(alice.log())[0]["hint"]


def test_gits_files_that_are_open(alice):
    alice.sh("for n in $(seq 65); do mkdir -p $n/.git; done").ok()
    result = alice.python("held = []\nfor n in range(1, 66):\n"
                          "    held.append(open(f'{n}/.git/config', 'w')); print(n)")
    assert result.out.split()[-1] == "64" and "Too many open files in system" in result.err


def test_the_clients_of_a_lasting_session(alice):
    session, rpc = alice.lasting("--", "cat"), alice.connect()
    attached = [rpc.call("session.attach", {"session": session}) for _ in range(9)]
    assert all(reply.result for reply in attached[:8]) and "at most 8" in attached[8].error["message"]

    number = rpc.call("session.exec", {"session": session, "argv": ["sleep", "600"]}).result["exec"]
    last = [rpc.request("session.wait", {"session": session, "exec": number}) for _ in range(65)][-1]
    reply = rpc.receive()
    assert reply.message["id"] == last and "at most 64 calls" in reply.error["message"]


def test_commands_that_wait_for_approval_and_that_are_remembered(alice):
    session, asker, user = alice.lasting("--approval", "ask"), alice.connect(), alice.connect()

    def ask(numbers):
        for n in numbers:
            asker.request("session.exec", {"session": session, "argv": ["true", str(n)]})

    def approve_all(count):
        wait_until(lambda: len(user.call("request.list").result["requests"]) == count, "the requests")
        return [user.call("request.approve", {"id": request["id"], "scope": "session"})
                for request in user.call("request.list").result["requests"]]

    ask(range(65))
    assert "64 requests wait already" in asker.receive().error["message"]
    for first in range(64, 256, 64):
        assert not any("error" in reply.message for reply in approve_all(64))
        ask(range(first, first + 64))
    assert not any("error" in reply.message for reply in approve_all(64))
    ask([256])
    assert "at most 256 commands" in approve_all(1)[0].error["message"]


def test_the_calls_and_lines_of_the_mcp_server(alice):
    client = Client(alice, SBXCTL, "mcp")
    ping = json.dumps({"jsonrpc": "2.0", "id": "ping", "method": "ping"}).encode()
    client.send(ping.ljust(16 * MIB) + b"\n" + ping.ljust(16 * MIB + 1) + b"\n")
    assert client.receive()["result"] == {} and "16 MiB" in client.receive()["error"]["message"]

    sleep = {"name": "run", "arguments": {"command": "sleep 600"}}
    last = [client.request("tools/call", sleep) for _ in range(1025)][-1]
    response = client.receive()
    assert response["id"] == last and "1024 calls" in text(response["result"])


def test_the_commands_of_one_session(alice):
    session, rpc = alice.lasting(), alice.connect()
    for number in range(1, 1026):
        reply = rpc.call("session.exec", {"session": session, "argv": ["sleep", "600"]})
        assert number > 1024 or reply.result["exec"] == number
        while rpc.received_fds:
            os.close(rpc.received_fds.pop())
    assert "at most 1024 commands" in reply.error["message"]

    rpc.close()
    wait_until(lambda: len(events(alice.log(session), "finish")) == 1024, "their endings", 120)
