"""The administrator's rules: reading them, reloading them, and whom they apply to."""

import os
import re

import pytest

from harness import CHECKOUT, SBXCTL, TEAM, events, wait_until

pytestmark = pytest.mark.heavy


def sessions_quota(user):
    with user.connect() as rpc:
        return rpc.call("daemon.info").result["quota"]["sessions"]


def refusal(user, policy):
    with user.connect() as rpc:
        reply = rpc.run(["touch", "ran"], policy=policy)
    assert not user.path("ran").exists()
    return reply.kind, reply.error["message"]


def test_check_config_accepts_a_file_as_people_save_it(daemons):
    daemon = daemons(start=False, config='\ufeff// ours\r\n{"version": 1, "quota": {"sessions": 3,},}\r\n')
    daemon.configure("broken", "sandboxd.d/10-old.json.dpkg-old")
    daemon.run("--check-config").ok()
    assert not daemon.socket.exists() and not daemon.state_dir.exists()


def test_the_manual_has_every_option_and_quota_and_its_examples_are_valid(daemons, alice):
    options, rules = ((CHECKOUT / f"man/sandboxd.{page}.scd").read_text() for page in ("8", "json.5"))
    daemon = daemons(start=False)
    flags = set(re.findall(r"--[a-z-]+", daemon.run("--help").ok().out))
    assert flags == set(re.findall(r"\*(--[a-z-]+)\*", options))
    with alice.connect() as rpc:
        quotas = set(rpc.call("daemon.info").result["quota"])
    assert quotas == set(re.findall(r"^\*(\w+)\* \(default", rules.split("# QUOTAS")[1], re.MULTILINE))

    examples = re.findall(r"```\s*({.*?)```", rules, re.DOTALL)
    assert examples
    for example in examples:
        daemon.configure(example)
        daemon.run("--check-config").ok()


@pytest.mark.parametrize("name, text, words", [
    ("sandboxd.json", '{"quota": {"sesions": 3}}', ["sesions", '"sessions"']),
    ("sandboxd.d/50-ml.json", '{"groups": {"ml": {"ceiling": {"limits": {"memory": "lots"}}}}}',
     ["ml", "memory"]),
    ("sandboxd.json", '{"quota": ', []),
])
def test_a_broken_file_fails_the_check_and_stops_the_start(daemons, name, text, words):
    daemon = daemons(start=False)
    daemon.configure(text, name)
    for result in daemon.run("--check-config"), daemon.run():
        assert result.status == 1
        assert all(word in result.err for word in [name, *words]), result.err
    assert not daemon.socket.exists()


def test_folders_and_files_that_others_can_change_are_refused(daemons, alice):
    daemon = daemons(start=False, config={})
    daemon.configure({}, "policies/site.json")
    daemon.state_dir.mkdir()
    for path in (daemon.config_dir, daemon.config_dir / "sandboxd.json", daemon.state_dir, daemon.folder,
                 daemon.config_dir / "policies/site.json"):
        mode = path.stat().st_mode
        path.chmod(mode | 0o020)
        writable = daemon.run()
        path.chmod(mode)
        os.chown(path, alice.uid, -1)
        foreign = daemon.run()
        os.chown(path, 0, -1)
        for result in writable, foreign:
            assert result.status == 1 and f"{path} " in result.err, result.err
    alice.on(daemon.start()).run("true").ok()


def test_a_reload_applies_good_rules_and_keeps_them_over_broken_ones(daemons, alice):
    daemon = daemons(config={"quota": {"sessions": 5}})
    alice = alice.on(daemon)
    running = alice.start()

    daemon.configure({"quota": {"sessions": 6}, "ceiling": {"files": {"hide": ["~/notes.txt"]}}})
    assert alice.probe("read", alice.path("~/notes.txt")) == "ok"
    daemon.reload()
    wait_until(lambda: sessions_quota(alice) == 6, "the new rules")

    daemon.configure({"quota": {"sessions": 7}, "ceilling": {}})
    daemon.reload()
    wait_until(lambda: "ceilling" in daemon.output(), "the report")
    assert sessions_quota(alice) == 6
    assert alice.probe("read", alice.path("~/notes.txt")) != "ok"
    running.finish("\n").ok()


def test_a_request_above_the_ceiling_is_refused_by_name_and_defaults_are_clamped(daemons, alice):
    ceiling = {"limits": {"memory": "256M"}, "network": {"allow": ["*.corp.example"], "host_ports": []}}
    alice = alice.on(daemons(config={"ceiling": ceiling}))

    for rule, policy in [("limits.memory", {"limits": {"memory": "257M"}}),
                         ("network.allow", {"network": {"allow": ["example.org"]}}),
                         ("network.host_ports", {"network": {"host_ports": [5432]}})]:
        kind, message = refusal(alice, policy)
        assert kind == "above_ceiling" and rule in message
    assert "limits.memory" in alice.refusal("--memory", "1G")

    alice.run("--memory", "256M", "--allow", "git.corp.example:443", "true").ok()
    alice.run("true").ok()
    assert events(alice.log(), "start")[0]["policy"]["limits"]["memory"] == "256M"


def test_programs_run_under_a_ceiling_that_names_the_systems_links(daemons, alice):
    ceiling = {"files": {"read": ["/usr", "/bin", "/lib", "/lib64", "~"]}}
    listed = alice.on(daemons(config={"ceiling": ceiling})).run("/bin/ls", "/").ok().out.split()
    assert {"bin", "lib"} <= set(listed) and "sbin" not in listed


def test_restrictions_add_up_and_the_nearest_entry_sets_the_bounds(daemons, alice, bob):
    shared = alice.folder()
    everyones, teams, open_to_all = (alice.write(shared / name, "text") for name in "abc")
    daemon = daemons(start=False, config={
        "ceiling": {"files": {"hide": [str(everyones)]}, "limits": {"pids": 50}},
        "quota": {"sessions": 5},
        "groups": {TEAM: {"ceiling": {"files": {"hide": [str(teams)]}, "limits": {"pids": 100}}}},
    })
    daemon.configure({"users": {"bob": {"quota": {"sessions": 9}}}}, "sandboxd.d/bob.json")
    alice, bob = alice.on(daemon.start()), bob.on(daemon)

    script = f"for f in {everyones} {teams} {open_to_all}; do grep -qs text $f && basename $f; done"
    assert alice.sh(script, "--read", shared, "--pids", "100").out.split() == ["c"]
    assert bob.sh(script, "--read", shared).out.split() == ["b", "c"]
    assert "text" not in alice.run("--read", everyones, "cat", everyones).out
    assert refusal(bob, {"limits": {"pids": 100}})[0] == "above_ceiling"
    assert (sessions_quota(alice), sessions_quota(bob)) == (5, 9)


def test_only_those_who_may_connect_are_served(daemons, alice, bob, root):
    daemon = daemons(config={"allow_connect": False, "groups": {TEAM: {"allow_connect": True}}})
    alice.on(daemon).run("true").ok()
    root.on(daemon).sbxctl("ps").ok()
    kind, message = refusal(bob.on(daemon), {})
    assert kind == "forbidden" and "allow_connect" in message


@pytest.mark.parametrize("confinement", [["setpriv", "--no-new-privs"], ["unshare", "--mount"],
                                         ["unshare", "--net"]], ids=lambda words: words[1][2:])
def test_a_confined_caller_needs_allow_confined(daemons, alice, bob, root, confinement):
    daemon = daemons(config={"users": {"bob": {"allow_confined": True}}})

    def run_confined(user):
        become = ["setpriv", f"--reuid={user.uid}", f"--regid={user.gid}", "--clear-groups"]
        return root.on(daemon).host(*confinement, *become, SBXCTL, "run", "true", cwd=user.workspace,
                                    env=user.env)

    refused = run_confined(alice)
    assert refused.status == 125 and "allow_confined" in refused.err
    run_confined(bob).ok()
    alice.on(daemon).run("true").ok()
