"""A terminal for tests: the far side of a pty, with a user's program or shell on it."""

import contextlib
import fcntl
import os
import re
import select
import signal
import struct
import termios
import time

from harness import patience, wait_until
from harness.process import SANITIZER_REPORT, descendants

PROMPT = "shell> "
CTRL_C, CTRL_D, CTRL_Z = "\x03", "\x04", "\x1a"
# The environment of a program that a test hangs up on. The check for leaks stops an exiting process, and
# spins for ever if the SIGCONT of a hang-up cancels that stop.
TO_BE_HUNG_UP = {"ASAN_OPTIONS": "detect_leaks=0"}


class Screen:
    """expect() consumes what it has passed over; `shown` keeps everything."""

    def __init__(self, user):
        self.user, self.shown, self.position, self.started = user, "", 0, []
        self.master, self.slave = os.openpty()
        os.fchown(self.slave, user.uid, user.gid)
        self.resize(24, 80)
        self.first_modes = self.modes()

    def close(self):
        """Kills what still runs on it, rather than leave that to the hang-up: see TO_BE_HUNG_UP."""
        for leader in (process.pid for process in self.started if process.poll() is None):
            for pid in [*descendants(leader), leader]:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
        self.hang_up()
        os.close(self.slave)
        assert not SANITIZER_REPORT.search(self.shown), self.shown

    def hang_up(self):
        if self.master is not None:
            os.close(self.master)
        self.master = None

    def start(self, *argv, **options):
        """Makes it the controlling terminal of a new session, and each stream that is not given."""
        streams = {"stdin": self.slave, "stdout": self.slave, "stderr": self.slave}
        process = self.user.spawn_host(
            *argv, preexec_fn=lambda: fcntl.ioctl(self.slave, termios.TIOCSCTTY, 0), **{**streams, **options})
        self.started.append(process)
        return process

    def shell(self):
        self.start("bash", "--norc", "-i", "-b", env={"PS1": PROMPT, "TERM": "dumb", "HISTFILE": ""})
        self.expect(PROMPT)
        return self

    def type(self, keys):
        data = keys.encode() if isinstance(keys, str) else keys
        assert os.write(self.master, data) == len(data)

    def enter(self, line):
        """Types a line for the shell, and passes over its echo."""
        self.type(line + "\r")
        self.expect("\n")

    def status(self):
        """That of the shell's last command, once it has ended."""
        self.expect(PROMPT)
        self.enter("echo status=$?")
        return int(self.expect(rf"status=(\d+)\s+{PROMPT}")[1])

    def read(self, seconds):
        if not select.select([self.master], [], [], max(seconds, 0))[0]:
            return False
        self.shown += os.read(self.master, 65536).decode("latin-1")
        return True

    def expect(self, pattern):
        deadline = time.monotonic() + patience()
        while not (match := re.compile(pattern).search(self.shown, self.position)):
            assert self.read(deadline - time.monotonic()), f"no {pattern!r} in {self.shown[-2000:]!r}"
        self.position = match.end()
        return match

    def finish(self, process):
        """Shows all that the process prints, and returns its status."""
        deadline = time.monotonic() + patience()
        while self.read(0.005) or process.poll() is None:
            assert time.monotonic() < deadline, f"still running after {self.shown[-2000:]!r}"
        while self.read(0):
            pass
        return process.returncode

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def modes(self):
        return termios.tcgetattr(self.slave)

    def is_raw(self):
        return not self.modes()[3] & termios.ISIG

    def await_raw(self):
        wait_until(self.is_raw, "sbxctl to take the keyboard")


@contextlib.contextmanager
def screens(user):
    """Yields a maker of screens that close at the end."""
    with contextlib.ExitStack() as stack:
        yield lambda: stack.enter_context(contextlib.closing(Screen(user)))
