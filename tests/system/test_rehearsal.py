"""A session that was built ahead of its request is the one that would have been built for it."""

import contextlib
import os
import signal
import subprocess

import pytest

from harness import SECRET, descendants, events, machine, wait_until
from harness.process import name_of


def helpers(user, name):
    return [pid for pid in descendants(user.daemon.pid) if name_of(pid) == f"sandboxd-{name}"]


def rehearse(user, run=lambda user: user.run("true").ok()):
    """Repeats a run until the next one stands ready."""
    def ready():
        run(user)
        run(user)
        with contextlib.suppress(AssertionError):
            return wait_until(lambda: helpers(user, "scout"), seconds=0.5)
    wait_until(ready, "a rehearsal")


def was_rehearsed(user):
    return events(user.log(), "start")[0]["rehearsed"]


@pytest.fixture
def user(alice, daemons):
    return alice.on(daemons())


def test_a_rehearsed_session_is_new_and_confined_and_has_the_real_request(user):
    script = "ls /tmp; touch /tmp/mark; umask; echo $WORD; cat ~/.netrc; touch ~/x; touch made"

    def used():
        rehearse(user)
        result = user.sh(script, "--name", "late", env={"WORD": "now"}, umask=0o027).ok()
        assert result.out == "0027\nnow\n" and SECRET not in result.err and not user.path("~/x").exists()
        assert events(user.log(), "start")[0]["name"] == "late" and user.path("made").exists()
        return was_rehearsed(user)
    wait_until(used, "a rehearsal to be used")


def test_a_rehearsal_is_no_session_and_goes_by_itself(alice, daemons):
    user = alice.on(daemons(config={"quota": {"sessions": 1}}))
    rehearse(user)
    logs = set(os.listdir(user.daemon.logs(user.uid)))
    assert user.sessions() == [] and events(user.log(), "exit")
    user.run("-p", "strict", "true").ok()
    assert not was_rehearsed(user)
    wait_until(user.daemon.is_idle, "the rehearsal to go")
    assert len(set(os.listdir(user.daemon.logs(user.uid))) - logs) == 1


def replace_workspace(user):
    user.workspace.rename(user.home / "before")
    user.write("fresh", "new")
    return "cat fresh"


def add_to_home(user):
    user.write("~/fresh", "new")
    return "cat ~/fresh"


def replace_in_home(user):
    user.write("~/draft", "new").rename(user.path("~/notes.txt"))
    return "cat ~/notes.txt"


def link_a_secret_elsewhere(user):
    user.path("~/.pki").symlink_to(user.write("keys/key", SECRET).parent)
    return "cat keys/key || printf new"


def move_the_hooks(user):
    user.host("git", "config", "core.hooksPath", "scripts").ok()
    return "touch scripts/helper || printf new"


def change_the_system_policy(user):
    user.daemon.configure({"env": {"set": {"WORD": "new"}}}, "policies/default.json")
    return 'printf "$WORD"'


def kill_the_guard(user):
    for pid in helpers(user, "guard"):
        os.kill(pid, signal.SIGKILL)
        wait_until(lambda: not helpers(user, "keeper"), "the keeper to go")
    return "printf new"


@pytest.mark.parametrize("change", [
    replace_workspace, link_a_secret_elsewhere,
    *(pytest.param(each, marks=pytest.mark.heavy) for each in (
        add_to_home, replace_in_home, move_the_hooks, change_the_system_policy, kill_the_guard))])
def test_what_the_host_changed_since_a_rehearsal_counts(user, change):
    user.mkdir("scripts")
    user.host("git", "init").ok()
    rehearse(user)
    assert user.sh(change(user)).ok().out == "new" and not was_rehearsed(user)


def test_a_mount_made_since_a_rehearsal_is_seen(user):
    point = user.mkdir("disk")
    rehearse(user)
    machine.mount("tmpfs", point, "tmpfs")
    try:
        user.write("disk/file", "new")
        assert user.run("cat", "disk/file").ok().out == "new"
    finally:
        machine.unmount(point)


def test_another_home_gets_a_session_of_its_own(user):
    folder = user.folder()
    user.write(folder / "home/.profile", "old")
    home = {"HOME": str(folder / "home")}
    rehearse(user)
    assert user.sh("cat ~/.profile", env=home).ok().out == "old" and not was_rehearsed(user)


@pytest.mark.heavy
def test_a_file_as_a_stream_can_be_opened_anew_after_a_rehearsal(user):
    target = user.write(user.folder() / "out")
    rehearse(user)
    with open(target, "w") as stream:
        user.sh("echo new >/dev/stdout", stdout=stream).ok()
    assert target.read_text() == "new\n"
    rehearse(user)
    user.sh("echo new >/dev/stdout", stdout=subprocess.DEVNULL).ok()


@pytest.mark.heavy
def test_a_rehearsal_serves_nobody_else_and_no_other_groups(user, bob):
    rehearse(user)
    assert bob.on(user.daemon).run("id", "-u").ok().out == f"{bob.uid}\n"
    assert user.run("id", "-G", extra_groups=[]).ok().out == f"{user.gid}\n"


@pytest.mark.heavy
def test_a_bad_request_gets_its_own_error_from_a_rehearsal(user):
    with user.connect() as rpc:
        rehearse(user, lambda _: rpc.call("session.wait", {"session": rpc.run(["true"]).result["session"]}))
        assert "argv is empty" in rpc.run([]).error["message"]
        assert rpc.run(["true"]).result
