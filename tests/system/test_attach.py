"""The terminals of a lasting session: its main command's, and each exec's."""

import contextlib
import os
import signal
import socket

import pytest

from harness import SBXCTL, patience, wait_until
from screen import CTRL_C, CTRL_D, CTRL_Z, PROMPT, TO_BE_HUNG_UP

ESCAPE = "\x1d"


def attach(screen, session, **options):
    client = screen.start(SBXCTL, "attach", session, **options)
    screen.await_raw()
    return client


def stream_of(attached):
    return socket.socket(fileno=os.dup(attached.fd("stream_fd")))


@pytest.mark.heavy
def test_a_shell_is_found_again_with_its_output_after_detaching_and_a_restart(alice, daemons, new_screen):
    daemon = daemons()
    user = alice.on(daemon)
    session = user.lasting("bash", "--norc", env={"PS1": "inner> ", "TERM": "dumb", "HISTFILE": ""})
    first, second = new_screen(), new_screen()
    first.user = second.user = user

    client = attach(first, session)
    first.expect("inner> ")
    first.enter("kept=yes; echo $((6 * 7))")
    first.expect("42")
    first.type(ESCAPE + "d")
    assert first.finish(client) == 0 and "detached" in first.shown
    assert first.modes() == first.first_modes

    second.resize(30, 100)
    client = attach(second, session)
    second.expect(r"42\s+inner> ")
    daemon.stop(signal.SIGKILL)
    second.enter("echo kept=$kept; stty size")
    second.expect(r"kept=yes\s+30 100")
    daemon.start()
    second.enter("sh -c 'trap \"stty size; exit\" WINCH; echo armed; while :; do sleep 0.05; done'")
    second.expect("armed\r")
    second.resize(31, 101)
    second.expect(r"31 101\s+inner> ")
    second.enter("exit 7")
    assert second.finish(client) == 7 and second.modes() == second.first_modes


@pytest.mark.heavy
def test_keys_reach_the_command_and_a_lost_viewer_does_not(alice, new_screen):
    session = alice.lasting("-c", "echo ready; read a; stty raw; echo raw; head -c 4 | od -An -tx1; read b")
    screen, other = new_screen(), new_screen()
    lost, killed = attach(other, session, env=TO_BE_HUNG_UP), attach(screen, session)
    other.expect("ready")
    other.hang_up()
    killed.terminate()
    assert lost.wait(patience()) in (0, 129) and screen.finish(killed) == 143
    assert screen.modes() == screen.first_modes

    attach(screen, session)
    screen.type(CTRL_Z)
    screen.expect(r"\^Z")
    screen.type("\r")
    screen.expect("raw")
    screen.type(ESCAPE + ESCAPE + ESCAPE + "x" + CTRL_C)
    screen.expect("1d 1d 78 03")


@pytest.mark.heavy
def test_attach_works_in_a_pipeline_and_loses_no_output(alice):
    session = alice.lasting("-c", "stty -echo -opost; touch set; read line; seq 200000; echo $line; exit 3")
    wait_until(alice.path("set").exists)
    result = alice.sbxctl("attach", session, input=f"a{ESCAPE}d\n")
    assert result.status == 3
    assert result.out == "".join(f"{n}\n" for n in range(1, 200001)) + f"a{ESCAPE}d\n"
    assert "has ended" in alice.sbxctl("attach", session).err
    assert "no command of `sbxctl start`" in alice.sbxctl("attach", alice.lasting()).err


@pytest.mark.heavy
def test_unwatched_output_never_holds_the_command_and_its_end_is_replayed(alice):
    session = alice.lasting("-c", "seq 100000; touch done; read line")
    wait_until(alice.path("done").exists)
    with alice.connect() as rpc:
        with stream_of(rpc.call("session.attach", {"session": session})) as stream:
            stream.settimeout(patience())
            replay = b""
            while not replay.endswith(b"100000\r\n"):
                more = stream.recv(65536)
                assert more, f"the stream ended after {replay[-99:]}"
                replay += more
    numbers = [int(word) for word in replay.split()]
    assert 60_000 < len(replay) < 140_000 and numbers == list(range(numbers[0], 100001))


def test_each_exec_has_a_terminal_and_job_control_of_its_own(alice, new_screen):
    session = alice.lasting("sleep", "600")
    screen, other = new_screen().shell(), new_screen().shell()
    for each in (screen, other):
        each.enter(f"sbxctl exec {session} -c 'tty; stty size; exec cat'")
    assert screen.expect(r"(/dev/pts/\d+)\s+24 80")[1] != other.expect(r"(/dev/pts/\d+)\s+24 80")[1]

    screen.await_raw()
    screen.type(CTRL_Z)
    screen.expect("Stopped")
    other.await_raw()
    other.type("still\r")
    other.expect(r"still\s+still")
    screen.enter("fg")
    screen.await_raw()
    screen.type("back\r")
    screen.expect(r"back\s+back")
    screen.type(CTRL_C)
    assert screen.status() == 130
    other.type(CTRL_D)
    assert other.status() == 0 and "Stopped" not in other.shown
    assert [entry["state"] for entry in alice.sessions()] == ["running"]


@pytest.mark.heavy
def test_top_redraws_on_a_terminal(alice, new_screen):
    screen = new_screen().shell()
    screen.enter("sbxctl top")
    screen.expect("RECEIVED")
    screen.expect(alice.lasting())
    screen.type(CTRL_C)
    screen.expect(PROMPT)


@pytest.mark.heavy
def test_a_viewer_that_leaves_while_its_input_waits_frees_its_place(alice):
    session = alice.lasting("-c", "stty raw -echo; touch set; exec sleep 600")
    wait_until(alice.path("set").exists)
    with alice.connect() as rpc, contextlib.ExitStack() as stack:
        def join():
            reply = rpc.call("session.attach", {"session": session})
            return None if "error" in reply.message else stack.enter_context(stream_of(reply))

        streams = [join() for _ in range(8)]
        streams[0].settimeout(0.5)
        with pytest.raises(TimeoutError):
            streams[0].sendall(b"x" * 10_000_000)
        assert join() is None
        streams[0].shutdown(socket.SHUT_RDWR)
        wait_until(join, "a free place")
        assert join() is None
