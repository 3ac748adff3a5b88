"""Two users on one daemon, and root as a caller."""

import os
import resource
import signal
from pathlib import Path

from harness import SBXCTL, SECRET, TEAM_GID, is_alive


def test_a_user_cannot_list_read_or_stop_anothers_session(alice, bob):
    running = alice.start("echo ready; read line", "--name", "hers")
    rpc = bob.connect()
    absent = rpc.call("session.log", {"session": "nosuch"}).error["message"]
    for name in (running.session, running.session[:6], "hers"):
        for method, more in (("session.wait", {}), ("session.stop", {}), ("session.log", {}),
                             ("session.watch", {}), ("session.allow", {"host": "example.org"})):
            reply = rpc.call(method, {"session": name, **more})
            assert (reply.kind, reply.fds) == ("not_found", []), method
            assert reply.error["message"] == absent.replace("nosuch", name)
    for params in ({}, {"ended": True}, {"all": True, "ended": True}):
        assert running.session not in str(rpc.call("session.list", params))
    assert [each["session"] for each in alice.sessions()] == [running.session]
    running.finish("\n").ok()
    assert rpc.call("session.log", {"session": running.session}).kind == "not_found"
    assert alice.connect().call("session.log", {"session": running.session}).result


def test_the_daemons_files_tell_another_user_nothing(alice, bob):
    running = alice.start()
    daemon, log = alice.daemon, f"read {alice.daemon.logs(alice.uid)}/{running.session}.jsonl"
    assert alice.succeeding([log], outside=True)
    assert not bob.succeeding([log, f"unix {daemon.run_dir}/sessions/{running.session}"], outside=True)
    assert not alice.succeeding([f"unix {daemon.run_dir}/sessions/{running.session}"], outside=True)
    assert running.session not in bob.host("find", daemon.state_dir, daemon.run_dir).out


def test_a_name_is_unique_among_one_users_running_sessions(alice, bob):
    running = alice.start("echo ready; read line", "--name", "build")
    assert alice.connect().run(["true"], name="build").kind == "conflict"
    bob.run("--name", "build", "true").ok()
    running.finish("\n").ok()
    alice.run("--name", "build", "true").ok()


def test_root_sees_and_stops_every_session(alice, root):
    running = alice.start()
    assert {each["session"]: each["user"] for each in root.sessions(all=True)}[running.session] == "alice"
    assert root.connect().call("session.stop", {"session": running.session}).result["reason"] == "stopped"
    assert running.finish().status == 128 + signal.SIGTERM


def test_root_reaches_another_users_session_by_id_and_not_by_name(alice, root):
    running = alice.start("echo ready; read line", "--name", "private-name")
    rpc = root.connect()
    assert rpc.call("session.log", {"session": "private-name"}).kind == "not_found"
    assert rpc.call("session.log", {"session": running.session}).result["running"]


def test_another_users_home_is_hidden(alice, bob):
    tried = [f"read {bob.home}/notes.txt", f"read {alice.home}/notes.txt"]
    assert alice.succeeding(tried, outside=True) == tried
    assert alice.succeeding(tried) == tried[1:]


def test_a_grant_lends_no_right_that_the_caller_lacks(alice, bob):
    """An open folder behind a closed one is what a daemon that resolved paths as root would give away."""
    closed = bob.folder()
    inner = bob.write(closed / "open/file", SECRET, 0o666).parent
    inner.chmod(0o777)
    link = alice.path("~/link")
    link.symlink_to(inner)
    attempts = [["--read", inner, "cat", inner / "file"], ["--write", inner, "cat", inner / "file"],
                ["--write", link, "cat", link / "file"], ["-C", inner, "cat", inner / "file"]]
    assert [alice.run(*attempt).out for attempt in attempts] == [SECRET] * len(attempts)
    closed.chmod(0o700)
    assert [alice.run(*attempt).out for attempt in attempts] == [""] * len(attempts)
    rpc = alice.connect()
    present, absent = (rpc.run(["true"], cwd=f"{closed}/{end}").error["message"] for end in ("open", "none"))
    assert present == absent.replace("none", "open")


def test_a_grant_does_not_lead_into_anothers_session(alice, bob):
    bob.start(f"echo {SECRET} >/tmp/file; echo ready; read line")
    through = f"/proc/{bob.sessions()[0]['pid']}/root/tmp"
    assert Path(through, "file").read_text() == SECRET + "\n"
    alice.path("~/link").symlink_to(through)
    for grant in (through, "~/link"):
        assert SECRET not in alice.sh(f"cat {through}/file ~/link/file /tmp/file", "--read", grant).out


def test_groups_are_those_of_the_calling_process(alice, bob):
    shared = bob.write(bob.folder() / "shared", "for the team", 0o640)
    os.chown(shared, bob.uid, TEAM_GID)
    assert alice.probe("read", shared) == "ok"
    assert alice.probe("read", shared, extra_groups=[]) == "EACCES"
    many = list(range(70_000, 72_000))
    status = alice.run("grep", "Groups", "/proc/self/status", extra_groups=many).ok().out
    assert status.split()[1:] == [str(group) for group in many]


def test_a_uid_without_an_account_can_run_commands(alice):
    stranger, folder = alice.uid + 3, alice.folder()
    os.chown(folder, stranger, stranger)
    result = alice.sh("touch made && id -u", cwd=folder, user=stranger, group=stranger, extra_groups=[],
                      env={"HOME": None})
    assert result.ok().out == f"{stranger}\n"


def test_another_home_variable_uncovers_no_credentials(alice):
    tried = [f"read {alice.home}/.netrc", f"read {alice.home}/notes.txt"]
    for home in (None, "relative", "/absent", "/", str(alice.folder())):
        assert alice.succeeding(tried, env={"HOME": home}) == tried[-1:], home


def test_a_session_has_its_callers_resource_limits_and_priority(alice):
    def restrict():
        resource.setrlimit(resource.RLIMIT_NOFILE, (200, 300))
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 21))
        os.nice(5)

    script = "ulimit -Sn; ulimit -Hn; ulimit -Sf; ulimit -Hf; nice"
    inside = alice.sh(script, preexec_fn=restrict).ok().out
    assert inside == alice.host("sh", "-c", script, preexec_fn=restrict).ok().out


def test_a_confined_caller_is_refused(alice):
    result = alice.host("setpriv", "--no-new-privs", SBXCTL, "run", "touch", "ran")
    assert result.status == 125 and "allow_confined" in result.err
    assert not alice.path("ran").exists()
    alice.host("setpriv", SBXCTL, "run", "touch", "ran").ok()


def test_two_users_make_temporary_files_at_once(alice, bob):
    script = "set -e; mktemp >/dev/null; mkdir /tmp/same; echo ready; read line; ls /tmp | wc -l"
    for running in [alice.start(script), bob.start(script)]:
        assert running.finish("\n").ok().out == "2\n"


def test_roots_commands_work_without_capabilities(root):
    out = root.sh("echo text >file && cat file ~/notes.txt && id -u && grep ^Cap /proc/self/status").ok().out
    assert out.split()[:3] == ["text", "notes", "0"]
    assert set(out.split()[4::2]) == {"0" * 16}


def test_root_is_contained_like_anyone(root, alice):
    owned = root.write(root.folder() / "file", "precious")
    neighbour = root.spawn_host("cat")
    tried = [f"write {owned}", f"chmod {owned} 4755", "write /etc/passwd", "write ~/notes.txt",
             "read ~/.ssh/id_ed25519", f"read {alice.home}/notes.txt", f"signal {neighbour.pid} 0",
             f"unix {root.daemon.socket}", f"syscall mknodat -100 node 020600 {os.makedev(1, 5)}",
             f"syscall setuid {alice.uid}", "syscall chroot .", "read /etc/shadow"]
    assert root.succeeding([*tried, f"read {owned}"]) == [f"read {owned}"]
    assert is_alive(neighbour.pid)
    assert root.succeeding(tried[:-1], outside=True) == tried[:-1]


def test_root_cannot_reach_the_daemons_state_or_rules(root):
    daemon = root.daemon
    root.run("true").ok()
    log = daemon.logs(0) / f"{root.newest_session()}.jsonl"
    assert root.succeeding([f"read {log}", f"write {daemon.config_dir}/new"]) == []
    assert root.succeeding([f"write {log}", f"write {daemon.folder}/new"], "--write", daemon.folder) == [
        f"write {daemon.folder}/new"]
