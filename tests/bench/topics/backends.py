"""What gVisor costs: its start beside `runsc run` with no sandbox around it, and work beside the native back
end. The topic `microvm` has the microVM."""

import json
import time

from frame import at_most, sandboxed, stopwatch
from topics.files import FUNCTION, HEADERS, plant

FILES = 2000
SPEC = {"ociVersion": "1.0.0", "root": {"path": "/", "readonly": True}, "linux": {},
        "process": {"cwd": "/", "args": ["/bin/true"], "user": {"uid": 0, "gid": 0}, "capabilities": {}}}


def one_start(alice, argv):
    time.sleep(0.1)  # or the clearing up after one contender would be charged to the next
    return stopwatch(alice, argv)


def start(bench, alice):
    bundle = alice.write("~/bundle/config.json", json.dumps(SPEC)).parent
    bare = ["unshare", "--map-root-user", "--net", "--mount", "runsc", f"--root={bundle}/state",
            "--platform=ptrace", "--ignore-cgroups", "--network=host", "run", "--bundle", bundle, "bare"]
    bench.compare("gVisor: start to exit of `true`", "ms", {
        "runsc run": lambda: one_start(alice, bare),
        "sandboxd": lambda: one_start(alice, sandboxed(["true"], "--backend", "gvisor")),
    }, rounds=21, target=at_most(1.3))


def work(bench, alice):
    alice.write("unit.c", HEADERS + "".join(FUNCTION.format(n) for n in range(8)))
    plant(alice, "tree", FILES, "line\n" * 100)
    sessions = {backend: alice.lasting("--backend", backend) for backend in ("native", "gvisor")}
    for title, script, rounds in [("exec of `true`", "true", 21),
                                  ("compiling one C file", "cc -O2 -c unit.c", 9),
                                  (f"grep -r, {FILES:,} files", "! grep -r needle tree", 5),
                                  ("100 MiB through stdout", "head -c 100M /dev/zero", 5)]:
        bench.compare(f"gVisor: {title} in a running session", "ms", {
            backend: lambda argv=["sbxctl", "exec", session, "-c", script]: stopwatch(alice, argv)
            for backend, session in sessions.items()}, rounds)


def measure(bench, alice):
    start(bench, alice)
    work(bench, alice)
