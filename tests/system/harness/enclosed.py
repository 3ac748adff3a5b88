"""A daemon in a cgroup of its own, beneath the run's. All that it starts stays in there, also after its
death, so a test can count those processes, limit them and kill them, and reach no other."""

import contextlib
import os
import signal
from pathlib import Path

from . import cgroups
from .daemon import Daemon
from .process import is_alive, name_of, wait_until

LIMIT_FILES = {"pids": "pids.max", "memory": "memory.max" if cgroups.UNIFIED else "memory.limit_in_bytes"}
ENTER = 'while [ "$1" != -- ]; do echo 0 > "$1/cgroup.procs" || exit; shift; done; shift; exec "$@"'


def own(controller):
    lines = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    return next(cgroups.MOUNT / controller / path[1:] for _, names, path in lines
                if controller in names.split(","))


class EnclosedDaemon(Daemon):
    """With only version 2 cgroups, a restartable daemon's own process stays outside."""

    def __init__(self, **options):
        super().__init__(**options)
        self.tops = {name: self.cgroup or own(name) / self.folder.name for name in LIMIT_FILES}
        self.made = [] if self.cgroup else list(self.tops.values())
        for top in self.made:
            top.mkdir()

    @property
    def argv(self):
        return ["sh", "-c", ENTER, "sh", *self.made, "--", *super().argv]

    def close(self):
        try:
            super().close()
        finally:
            for pid in self.pids():
                self.kill(pid)
            wait_until(lambda: not self.pids(), "the daemon's cgroup to empty")
            for top in self.made:
                for folder, _, _ in os.walk(top, topdown=False):
                    os.rmdir(folder)

    def pids(self, *names):
        """The live processes, or those with one of these names."""
        found = {self.pid} if self.process else set()
        for folder, _, _ in os.walk(self.tops["pids"]):
            with contextlib.suppress(OSError):  # the cgroup has gone
                found.update(map(int, Path(folder, "cgroup.procs").read_text().split()))
        return sorted(pid for pid in found if is_alive(pid) and (not names or name_of(pid) in names))

    def kill(self, pid):
        """Returns whether the process was still there. The pidfd makes sure that it is the one looked at."""
        with contextlib.suppress(ProcessLookupError, FileNotFoundError), contextlib.ExitStack() as stack:
            pidfd = os.pidfd_open(pid)
            stack.callback(os.close, pidfd)
            if f"/{self.folder.name}" in Path(f"/proc/{pid}/cgroup").read_text():
                signal.pidfd_send_signal(pidfd, signal.SIGKILL)
                return True
        return False

    def limit(self, controller, value):
        """Bounds all of them together; None lifts the bound."""
        unlimited = "-1" if controller == "memory" and not cgroups.UNIFIED else "max"
        (self.tops[controller] / LIMIT_FILES[controller]).write_text(str(value or unlimited))

    def cgroups(self):
        """Every cgroup that the daemon has made, in any hierarchy."""
        parents = {*self.tops.values()}
        if not self.cgroup:
            parents |= {own(name) for name in ("cpu", "cpuacct", "freezer")}
        names = [top.name for top in self.tops["pids"].glob("sandboxd-*")]
        return [folder for parent in parents for name in names for folder, _, _ in os.walk(parent / name)]
