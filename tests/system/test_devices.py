"""Devices that a policy lists. Every node here is /dev/zero under another name, in a /dev of the test's."""

import os
import stat
import tempfile
from pathlib import Path

import pytest

from harness import TEAM, TEAM_GID, denials, machine

GPU = ["/dev/nvidia0", "/dev/nvidiactl", "/dev/nvidia-caps/nvidia-cap1", "/dev/dri/renderD128", "/dev/kfd"]


def make_node(path, mode=0o666, group=0):
    Path(path).parent.mkdir(exist_ok=True)
    os.mknod(path, stat.S_IFCHR, os.makedev(1, 5))
    os.chown(path, 0, group)
    os.chmod(path, mode)


@pytest.fixture(autouse=True)
def own_dev():
    assert machine.MARK.exists(), "this covers /dev: only on the throw-away machine"
    with machine.tmpfs(Path(tempfile.mkdtemp(dir="/srv")), options="mode=755") as folder:
        for name in ("null", "zero", "urandom"):
            os.mknod(folder / name, stat.S_IFCHR, os.stat(f"/dev/{name}").st_rdev)
            os.chmod(folder / name, 0o666)
        make_node(folder / "listed")
        make_node(folder / "other")
        with machine.mounted(folder, "/dev", flags=machine.MS_BIND):
            yield


def test_a_listed_device_opens_and_an_unlisted_one_is_absent(alice):
    script = "head -c 3 /dev/listed | od -An -tx1; echo x >/dev/listed && ls /dev/other"
    result = alice.sh(script, "--device", "/dev/listed")
    assert result.out == " 00 00 00\n" and "No such file" in result.err
    assert not denials(alice.log())

    assert "not in devices   allow with: --device /dev/listed" in alice.sh("true <>/dev/listed; true").err
    alice.python("import os\nfor path in '/dev/listed', '/dev/dri/card0', '/dev/shm/a/b', '/dev/pts/9':\n"
                 "    try: os.open(path, os.O_RDWR)\n"
                 "    except FileNotFoundError: continue\n"
                 "    exit(1)").ok()
    assert [(r["kind"], r["target"], r["rule"], r["hint"]) for r in denials(alice.log())] == [
        ("device", "/dev/listed", "devices", "--device /dev/listed"),
        ("device", "/dev/dri/card0", "devices", "--device gpu")]


def test_a_device_serves_a_lasting_session_and_its_node_cannot_be_changed(root):
    session = root.lasting("--device", "/dev/listed")
    root.exec(session, "echo x >/dev/listed").ok()
    for change in ("chmod 0", "chown 1", "touch -d @1", "rm"):
        assert root.exec(session, f"{change} /dev/listed").status != 0
    assert os.stat("/dev/listed").st_mode == stat.S_IFCHR | 0o666


def test_the_callers_own_permissions_hold(alice, bob):
    make_node("/dev/team", 0o660, TEAM_GID)
    make_node("/dev/readable", 0o644)
    tried = ["read /dev/team", "write /dev/team", "read /dev/readable", "write /dev/readable"]
    assert alice.succeeding(tried, "--device", "/dev/team", "--device", "/dev/readable") == tried[:3]
    assert "may not open it outside the sandbox" in bob.refusal("--device", "/dev/team")


def test_a_node_outside_dev_opens_only_if_it_is_listed_and_opens_on_the_host(alice):
    with machine.tmpfs(alice.folder()) as live, machine.tmpfs(alice.folder(), os.ST_NODEV) as inert:
        for folder in live, inert:
            make_node(folder / "node")
        tried = [f"write {live}/node", f"write {inert}/node"]
        assert alice.succeeding(tried, "--device", live, "--device", inert) == tried[:1]
        assert alice.succeeding(tried[:1]) == []
        assert [record["target"] for record in denials(alice.log(), "device")] == [f"{live}/node"]


@pytest.mark.heavy
def test_gpu_stands_for_the_nodes_that_are_present_and_open_to_the_caller(alice, bob):
    tried = [f"read {path}" for path in (*GPU, "/dev/dri/card0", "/dev/other")]
    assert alice.succeeding(tried, "--device", "gpu") == []
    for path in GPU:
        make_node(path, 0o660, TEAM_GID)
    make_node("/dev/dri/card0", 0o600)
    assert alice.succeeding(tried, "--device", "gpu") == tried[:-2]
    assert alice.succeeding(tried) == []
    assert "may not open" in bob.refusal("--device", "gpu")


@pytest.mark.heavy
def test_the_systems_links_are_followed_and_no_others(alice):
    os.mkdir("/dev/by-id")
    os.symlink("../listed", "/dev/by-id/name")
    tried = ["write /dev/by-id/name", "write /dev/listed", "write /dev/other"]
    for entry in ("/dev/by-id/name", "/dev/by-id"):
        assert alice.succeeding(tried, "--device", entry) == tried[:2]
    alice.host("ln", "-s", "/dev/listed", "link").ok()
    assert "name the device itself" in alice.refusal("--device", alice.path("link"))


@pytest.mark.heavy
def test_a_wrong_entry_is_refused_with_the_reason(alice):
    assert "No such file" in alice.refusal("--device", "/dev/nonesuch")
    assert "not a device" in alice.refusal("--device", "/etc/passwd")
    assert "files.hide covers it" in alice.refusal("--device", "/dev/listed", "--hide", "/dev/listed")
    assert "use --device" in alice.refusal("--write", "/dev/listed")
    flags = alice.policy(devices=["/dev/nonesuch", "/dev/null", "/dev/listed"])
    assert alice.probe("write", "/dev/listed", flags=flags) == "ok"


@pytest.mark.heavy
def test_the_ceiling_bounds_devices(alice, bob, daemons):
    make_node(GPU[0])
    daemon = daemons(config={"version": 1, "ceiling": {"devices": ["/dev/listed"]},
                             "groups": {TEAM: {"ceiling": {"devices": ["gpu"]}}}})
    alice, bob = alice.on(daemon), bob.on(daemon)
    assert bob.probe("write", "/dev/listed", flags=["--device", "/dev/listed"]) == "ok"
    for entry in ("gpu", GPU[0]):
        assert alice.probe("write", GPU[0], flags=["--device", entry]) == "ok"
    for user, entry in ((bob, "gpu"), (bob, GPU[0]), (bob, "/dev"), (alice, "/dev/listed")):
        assert "where ceiling.devices is" in user.refusal("--device", entry)
