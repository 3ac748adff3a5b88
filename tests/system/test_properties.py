"""What must hold for every policy, tried on random ones. SBX_SEEDS=1-200 tries more than the usual seeds."""

import fnmatch
import ipaddress
import itertools
import json
import os
import random
from pathlib import Path

import pytest

from harness import events
from internet import attempt
from internet.zone import FAR, FAR_SIX, OTHER, ZONE

FIRST, LAST = map(int, os.environ.get("SBX_SEEDS", "1-2").split("-"))
seeded = pytest.mark.parametrize("seed", range(FIRST, LAST + 1))
pytestmark = pytest.mark.heavy

TOUCH = (Path(__file__).parent / "programs/touch_paths.py").read_text()
SYSTEM = ["/usr", "/bin", "/lib", "/lib64", "/etc"]
FOLDERS, FILES = ["a", "b", "c d"], ["f", ".env", "k.key", "é"]
NAMES = ["web.test", "other.test", "wild.test", "secret.wild.test", "deep.sub.wild.test", "six.test"]
TARGETS = [(host, port) for host in (*NAMES, FAR, OTHER, FAR_SIX) for port in (25, 26)]
HOSTS = [*NAMES, "WEB.test.", "*", "*.test", "*.wild.test", "*.sub.wild.test", FAR, OTHER, "192.0.2.0/24",
         "192.0.2.2/31", f"[{FAR_SIX}]", "[2001:db8::]/32"]


class World:
    """Random trees in the workspace, the home, /srv and /tmp, and random rules about them. Each file's first
    line is its own path, so what a session read or changed shows on the host, whatever it was told."""

    def __init__(self, user, seed):
        self.user, self.random, self.marks = user, random.Random(seed), itertools.count()
        self.tops = [user.workspace, user.mkdir("~/data"), user.folder(), user.folder("/tmp")]
        self.folders, self.files, self.links = [], [], []
        for top in self.tops:
            self.grow(top, 2)
        for number in range(5):
            link = self.random.choice(self.folders) / f"link{number}"
            link.symlink_to(self.random.choice(self.files + self.folders))
            os.lchown(link, user.uid, user.gid)
            self.links.append(link)
        self.through_links = [link / "f" if link.is_dir() else link for link in self.links]

    def grow(self, folder, depth):
        self.folders.append(self.user.mkdir(folder))
        self.files += [self.user.write(folder / name, f"{folder / name}\n")
                       for name in ["f", *self.some(FILES[1:], 2)]]
        for name in self.random.sample(FOLDERS, self.random.randint(1, 2) if depth else 0):
            self.grow(folder / name, depth - 1)

    def some(self, choices, most):
        return self.random.sample(choices, self.random.randint(0, min(most, len(choices))))

    def several(self, make, most):
        return [make() for _ in range(self.random.randint(0, most))]

    def spelt(self, path):
        """Absolute, or from the workspace or the home."""
        forms = [str(path)] + [f"{start}/{path.relative_to(top)}" for start, top in (
            (".", self.user.workspace), ("~", self.user.home)) if path.is_relative_to(top)]
        return self.random.choice(forms)

    def path(self):
        return self.spelt(self.random.choice(self.random.choice(
            [self.tops, self.folders, self.folders, self.files, self.files, self.folders + self.links])))

    def pattern(self):
        tail = self.random.choice(["**/.env", "*.key", "**/a", "*/f", "?", "**/b/**/*.k*", "new*", "a/*"])
        pattern = self.random.choice([self.path(), f"{self.spelt(self.random.choice(self.tops))}/{tail}"])
        # No session starts in a hidden folder.
        return self.pattern() if self.user.path(pattern).resolve() == self.user.workspace else pattern

    def host(self):
        return self.random.choice(HOSTS) + self.random.choice(["", "", ":25", ":26"])

    def network(self):
        return {"allow": self.several(self.host, 4), "deny": self.several(self.host, 2)}

    def layer(self):
        files = {"read": self.several(self.path, 2), "write": self.several(self.path, 2),
                 "hide": self.several(self.pattern, 2), "protect": self.several(self.pattern, 2)}
        rare = [("homes", self.random.choice(["none", "own", "all"])),
                ("cache", [self.spelt(self.random.choice(self.folders[1:]))])]
        return {"files": files | {key: value for key, value in rare if self.random.random() < 0.15}}

    def policy(self, **more):
        base = self.random.choice(["default", "default", "readonly", "strict",
                                   {"extends": [], "files": {"read": [*SYSTEM, "."]}}])
        return {"extends": [base, *self.several(self.layer, 2)], **self.layer(), **more}

    def flags(self, policy):
        return ["-p", self.user.write("~/policy.json", json.dumps(policy))]

    def paths(self):
        """Those to try: files, links to them, and names that do not exist."""
        return self.files + self.through_links + [folder / "new" for folder in self.folders]

    def touch(self, user, flags):
        """Which of paths() a session read and wrote on the host, or None if it was refused."""
        mark, paths = f"mark{next(self.marks)}", self.paths()
        result = user.run(*flags, "--", "/usr/bin/python3", "-ISc", TOUCH, mark, *paths)
        if result.status == 125:
            return None
        lines = json.loads(result.ok().out)
        read = {path for path, line in zip(paths, lines, strict=True) if line == str(path.resolve())}
        written = {path for path in paths if path.exists() and f"{mark} {path}\n" in path.read_text()}
        for folder in self.folders:
            (folder / "new").unlink(missing_ok=True)
        return read, written


def explain(user, flags, words):
    result = user.sbxctl("policy", "explain", "--json", *flags, *words)
    return None if result.status == 125 else dict(zip(words, map(json.loads, result.ok().out.splitlines())))


def word_of(host, port):
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def reach(user, flags):
    """Which of TARGETS greeted a session, or None if it was refused."""
    result = user.run(*flags, "--", *attempt(*(f"tcp {host} {port}" for host, port in TARGETS)))
    if result.status == 125:
        return None
    return {target for target, line in zip(TARGETS, result.ok().out.splitlines(), strict=True)
            if line.startswith("hello")}


# The manual's rules, written a second time.

def covers_host(entry, host, port):
    for suffix in ":25", ":26":
        if entry.endswith(suffix) and suffix != f":{port}":
            return False
        entry = entry.removesuffix(suffix)
    entry = entry.lower().rstrip(".").replace("[", "").replace("]", "")
    if entry == "*" or entry.endswith("test"):
        return fnmatch.fnmatch(host, entry)
    return host not in ZONE and ipaddress.ip_address(host) in ipaddress.ip_network(entry)


def covers_names(pattern, names):
    if not pattern:
        return True
    if pattern[0] == "**":
        return any(covers_names(pattern[1:], names[skipped:]) for skipped in range(len(names) + 1))
    return bool(names) and fnmatch.fnmatchcase(names[0], pattern[0]) and covers_names(pattern[1:], names[1:])


def covered(user, patterns, path):
    return any(covers_names(user.path(pattern).parts, path.resolve().parts) for pattern in patterns)


@seeded
def test_explain_foresees_what_a_session_reads_and_writes(alice, seed):
    world, outcomes = World(alice, seed), set()
    for _ in range(12):
        policy = world.policy()
        answers = explain(alice, world.flags(policy), world.paths())
        touched = world.touch(alice, world.flags(policy))
        assert (answers is None) == (touched is None), policy
        for access, done in zip(("read", "write"), touched or ()):
            foreseen = {path for path, answer in answers.items()
                        if answer[access]["allowed"] and (access == "write" or path.exists())}
            assert done == foreseen, (access, json.dumps(policy))
            outcomes |= {(access, path in done) for path in world.files}
    assert len(outcomes) == 4


@seeded
def test_explain_foresees_which_hosts_answer(alice, internet, seed):
    world, outcomes = World(alice, seed), set()
    for _ in range(6):
        network = world.network()
        flags = world.flags({"network": network})
        answers = explain(alice, flags, [word_of(*target) for target in TARGETS])
        foreseen = {target for target in TARGETS if answers[word_of(*target)]["connect"]["allowed"]}
        # It looks nothing up, and says so.
        resolve_to_denied = {(host, port) for host, port in foreseen for entry in network["deny"]
                             if host in ZONE and covers_host(entry, ZONE[host][0], port)}
        assert reach(alice, flags) == foreseen - resolve_to_denied, network
        outcomes |= {target in foreseen for target in TARGETS}
    assert outcomes == {True, False}


@seeded
def test_no_session_reads_or_writes_above_the_ceiling(alice, daemons, seed):
    world, outcomes = World(alice, seed), set()
    for _ in range(3):
        most = {"read": SYSTEM + [str(path) for path in [alice.workspace, *world.some(world.tops[1:], 3)]],
                "write": [str(path) for path in world.some(world.tops, 3) + world.some(world.folders, 3)],
                "hide": [f"{top}/**/{world.random.choice(FILES + FOLDERS)}"
                         for top in world.some(world.tops, 3)],
                "protect": [str(path) for path in world.some(world.folders + world.files, 6)]}
        bound = alice.on(daemons(config={"ceiling": {"files": most}}))
        for _ in range(8):
            policy = world.policy()
            # Most policies keep to the grants, or nearly all would be refused.
            for layer in [policy, *policy["extends"][1:]] if world.random.random() < 0.7 else []:
                for key in "read", "write":
                    layer["files"][key] = [entry for entry in layer["files"][key]
                                           if covered(alice, most[key], alice.path(entry))]
            touched = world.touch(bound, world.flags(policy))
            read, written = touched or (set(), set())
            above = [path for path in read if not covered(alice, most["read"] + most["write"], path)]
            above += [path for path in written if not covered(alice, most["write"], path)]
            above += [path for path in read | written if covered(alice, most["hide"], path)]
            above += [path for path in written if covered(alice, most["protect"], path)]
            assert not above, json.dumps([most, policy])
            outcomes.update(itertools.compress(("refused", "read", "wrote"), (not touched, read, written)))
    assert outcomes == {"refused", "read", "wrote"}


@seeded
def test_no_session_connects_above_the_ceiling(alice, daemons, internet, seed):
    world, outcomes = World(alice, seed), set()
    most = {"allow": ["*.wild.test", *world.several(world.host, 5)], "deny": [world.random.choice(HOSTS[:6])]}
    bound = alice.on(daemons(config={"ceiling": {"network": most}}))
    mixtures = [world.some(most["allow"], 3) + world.several(world.host, 1) for _ in range(8)]
    for asked in [most["allow"], *mixtures]:
        reached = reach(bound, world.flags({"network": {"allow": asked}}))
        for target in reached or ():
            assert any(covers_host(entry, *target) for entry in most["allow"]), (most, asked)
            assert not any(covers_host(entry, *target) for entry in most["deny"]), (most, asked)
        outcomes.add(bool(reached))
    assert True in outcomes


@seeded
def test_what_show_prints_is_the_same_policy(alice, seed):
    world = World(alice, seed)
    for _ in range(8):
        flags = world.flags(world.policy(network=world.network(), limits={
            "memory": f"{world.random.randint(100, 9999) / 100}G",
            "timeout": world.random.randint(60, 10 ** 5)}))
        shown = alice.sbxctl("policy", "show", *flags).ok().out
        again = ["-p", alice.write("~/shown.json", shown)]
        assert alice.sbxctl("policy", "show", *again).ok().out == shown

        touched = world.touch(alice, flags)
        if touched:
            assert events(alice.log(), "start")[0]["policy"] == json.loads(shown)
            assert world.touch(alice, again) == touched, (flags[1].read_text(), shown)
