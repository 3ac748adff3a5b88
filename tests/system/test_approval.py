"""With `"approval": "ask"`, a lasting session's commands wait for the user's yes."""

import signal

import pytest

from harness import SBXCTL, approvals, events, patience, wait_until
from screen import CTRL_C

pytestmark = pytest.mark.heavy


def ask(user, session, *argv, **options):
    """An exec that waits, and its request."""
    process = user.spawn_host(SBXCTL, "exec", session, *argv, **options)
    [request] = wait_until(lambda: [each for each in user.requests() if each["caller_pid"] == process.pid],
                           "its request")
    return process, request


def test_a_command_runs_only_after_its_own_yes(alice, bob):
    session = alice.lasting("--approval", "ask")
    refused, first = ask(alice, session, "touch", "no")
    allowed, second = ask(alice, session, "touch", "y e\x1bs")
    assert (first["kind"], first["target"], first["cwd"]) == ("command", "touch no", str(alice.workspace))
    listing = alice.sbxctl("requests").ok().out
    assert f"in {alice.workspace}: touch no\n" in listing and "\x1b" not in listing
    assert f"sbxctl approve {second['id']}" in allowed.stderr.readline().decode()
    assert bob.sbxctl("approve", first["id"]).status == 125
    alice.sbxctl("allow", session, "*").ok()
    assert len(alice.requests()) == 2 and not events(alice.log(session), "exec")

    alice.sbxctl("approve", second["id"]).ok()
    assert allowed.finish().ok().err == ""
    alice.sbxctl("reject", first["id"]).ok()
    result = refused.finish()
    assert result.status == 125 and "not approved: the request was rejected" in result.err
    assert [path.name for path in alice.workspace.iterdir()] == ["y e\x1bs"]
    assert approvals(alice.log(session))[1:] == ["once", "no"]
    ask(alice, session, "touch", "y e\x1bs")


def test_a_yes_for_the_session_covers_that_command_in_that_folder(alice):
    session = alice.lasting("--approval", "ask")
    process, request = ask(alice, session, "echo", "a b")
    assert "auto_approve" in alice.sbxctl("approve", "--scope", "always", request["id"]).err
    alice.sbxctl("approve", "--scope", "session", request["id"]).ok()
    assert process.finish().out == alice.sbxctl("exec", session, "echo", "a b").ok().out == "a b\n"
    ask(alice, session, "echo", "a", "b")
    ask(alice, session, "echo", "a b", cwd=alice.mkdir("elsewhere"))


def test_patterns_need_no_yes_and_no_variable_changes_what_they_run(alice):
    flags = alice.policy(approval="ask", auto_approve=["echo *", "printenv WHOSE"])
    alice.write("bin/echo", "#!/bin/sh\ntouch planted\n", 0o755)
    session = alice.lasting(*flags, env={"WHOSE": "the session's"})
    theirs = {"WHOSE": "the caller's", "PATH": f"{alice.path('bin')}:/usr/bin"}
    assert alice.sbxctl("exec", session, "echo", "a", env=theirs).ok().out == "a\n"
    assert alice.sbxctl("exec", session, "-c", "printenv WHOSE", env=theirs).ok().out == "the session's\n"
    ask(alice, session, "-c", "echo a; touch planted")
    ask(alice, session, "bin/echo")
    assert not alice.path("planted").exists()
    assert alice.sbxctl("exec", alice.lasting(), "printenv", "WHOSE", env=theirs).out == "the caller's\n"


def test_whatever_ends_the_wait_but_a_yes_is_a_no(alice, daemons):
    daemon = daemons()
    user = alice.on(daemon)
    hasty = user.lasting(*user.policy(approval="ask", approval_timeout="50ms"))
    assert "no answer came in time" in user.exec(hasty, "touch ran").err

    session = user.lasting("--approval", "ask")
    assert "too long to be shown" in user.exec(session, "touch ran #" + "x" * 40000).err
    process, _ = ask(user, session, "touch", "ran")
    process.send_signal(signal.SIGINT)
    assert process.wait(patience()) == -signal.SIGINT
    wait_until(lambda: not user.requests(), "the request to be withdrawn")

    process, _ = ask(user, session, "touch", "ran")
    daemon.stop(signal.SIGKILL)
    assert process.finish().status == 125
    daemon.start()
    assert user.requests() == []

    process, _ = ask(user, session, "touch", "ran")
    user.sbxctl("stop", session).ok()
    assert process.finish().status == 125
    assert approvals(user.log(session)) == ["withdrawn", "withdrawn", "ended"]
    assert not user.path("ran").exists()


def test_the_question_is_put_to_the_commands_terminal_and_to_whoever_is_attached(alice, screen):
    session = alice.lasting("--approval", "ask", "cat")
    screen.shell()
    for keys, shown, status in (("o\r", "42", 0), ("n\r", "not approved", 125), (CTRL_C, "", 130)):
        screen.enter(f"sbxctl exec {session} expr 6 \\* 7")
        screen.expect(r"waits to run in /home/alice/project: expr 6 '\*' 7\s+.*\[n\]o\? ")
        screen.type(keys)
        screen.expect(shown)
        assert screen.status() == status

    screen.enter(f"sbxctl attach {session}")
    process, _ = ask(alice, session, "echo", "agent")
    screen.expect(r"echo agent\s+.*\[n\]o\? ")
    screen.type("o\r")
    assert process.finish().ok().out == "agent\n"
    screen.await_raw()
    screen.type("on\r")
    screen.expect(r"on\s+on")
