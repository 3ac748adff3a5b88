"""Limits of memory, processes, CPU and time."""

import os
import signal

from harness import PROBE, events, is_alive, wait_until


def limits_hit(user):
    return {record["limit"] for record in events(user.log(), "limit")}


def test_a_child_over_the_memory_limit_dies_and_its_shell_lives(alice):
    script = f"{PROBE} allocate 8; {PROBE} allocate 128; echo $?; touch after"
    assert alice.sh(script, "--memory", "48M").ok().out.split() == ["ok", "137"]
    assert alice.path("after").exists()
    assert limits_hit(alice) == {"memory"}
    assert alice.log()[-1]["reason"] == "exited"
    assert 24 << 20 < alice.log()[-1]["peak_memory"] <= 49 << 20

    assert alice.sh(script, "--memory", "256M").ok().out.split() == ["ok", "ok", "0"]
    assert limits_hit(alice) == set()


def test_a_command_over_the_memory_limit_is_told_why(alice):
    result = alice.run("--memory", "48M", PROBE, "allocate", 128)
    assert result.status == 128 + signal.SIGKILL and "memory" in result.err
    assert alice.log()[-1]["reason"] == "memory"


def test_being_killed_is_not_blamed_on_memory(alice):
    assert alice.sh("kill -KILL $$", "--memory", "48M").status == 128 + signal.SIGKILL
    assert alice.log()[-1]["reason"] == "signaled"


def test_shared_memory_files_count_as_memory(alice):
    script = "head -c 96M /dev/zero >/dev/shm/big"
    assert alice.sh(script, "--memory", "48M").status != 0
    alice.sh(script, "--memory", "256M").ok()


def test_the_process_limit_counts_the_commands_own_processes(alice):
    assert alice.probe("fork", 15, flags=["--pids", 16]) == "ok"
    assert limits_hit(alice) == set()
    assert alice.probe("fork", 16, flags=["--pids", 16]) == "EAGAIN"
    assert limits_hit(alice) == {"pids"}


def test_one_sessions_limit_leaves_the_next_alone(alice):
    alice.start("for n in 1 2 3; do sleep 600 & done; echo ready; read line", "--pids", 4)
    assert alice.probe("fork", 30) == "ok"


def test_the_cpu_limit_is_a_share_of_the_time(alice):
    """A busy machine only makes the loop last longer, which cannot fail this."""
    code = ("import time\nbegan, used = time.monotonic(), time.process_time()\n"
            "while time.process_time() < used + 0.2: pass\nprint(0.2 / (time.monotonic() - began))")
    assert float(alice.run("--cpus", "0.25", "/usr/bin/python3", "-IS", "-c", code).ok().out) < 0.4
    assert alice.log()[-1]["cpu_ms"] >= 200


def test_a_timeout_ends_everything(alice):
    rpc = alice.connect()
    started = rpc.run(["sleep", "600"], policy={"limits": {"timeout": "200ms"}})
    assert rpc.wait(started)["reason"] == "timeout"
    assert not is_alive(started.result["pid"]) and limits_hit(alice) == {"timeout"}
    assert alice.sh("exit 3", "--timeout", "10m").status == 3


def test_a_timeout_cannot_be_ignored(alice):
    result = alice.sh("trap '' TERM HUP INT; setsid sleep 600 & kill -STOP $$", "--timeout", "300ms")
    assert result.status == 124 and "time" in result.err


def test_a_long_grace_does_not_outlast_the_timeout(alice):
    rpc = alice.connect()
    started = rpc.run(["sh", "-c", "trap '' TERM; touch up; sleep 1000"], policy={"limits": {"timeout": 2}})
    wait_until(alice.path("up").exists)
    ending = rpc.call("session.stop", {"session": started.result["session"], "grace": 3_600_000}).result
    assert ending["signal"] == signal.SIGKILL


def test_the_default_limits_are_in_force_and_on_record(alice):
    alice.run("true").ok()
    start = alice.log()[0]
    assert {"memory", "pids"} <= set(start["enforced"]["limits"]) and not start["not_enforced"]


def cgroup_folders(name):
    return [os.path.join(parent, name) for parent, folders, _ in os.walk("/sys/fs/cgroup") if name in folders]


def test_a_sessions_cgroups_go_with_it(alice):
    running = alice.start("echo ready; read line", "--cpus", 1)
    folders = cgroup_folders(running.session)
    assert folders
    running.finish("\n").ok()
    wait_until(lambda: not any(map(os.path.exists, folders)), "the cgroups to go")
