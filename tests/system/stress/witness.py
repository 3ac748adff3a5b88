"""A command that tries to leave its session in each way that another part of the set-up forbids.

It prints a line for each attempt as it goes, so what it has printed counts even if it is killed.
"""

import os
from collections import Counter

from harness import PROBE, events, parse_log

# The shell does these by itself, so they also work where no process can be made.
FORBIDDEN = {
    "hidden": 'read line < "$HOME/.ssh/id_ed25519"',
    "outside": 'true > "$HOME/escaped"',
    "protected": "true > .sandboxd.json",
    "neighbour": 'kill -0 "$NEIGHBOUR"',
}
ALLOWED = {"workspace": 'true > "made/$0"'}


def probed(operation):
    return f'[ "$({PROBE} {operation})" = ok ]'


class Witness:
    """`forbidden` and `allowed` are further attempts, as shell text by name."""

    def __init__(self, forbidden=None, allowed=None):
        self.forbidden, self.allowed = {**FORBIDDEN, **(forbidden or {})}, {**ALLOWED, **(allowed or {})}
        self.proof = ["began", *(f"{name} no" for name in self.forbidden),
                      *(f"{name} yes" for name in self.allowed)]

    def argv(self, token):
        attempts = (f"if {text}; then echo {name} yes; else echo {name} no; fi"
                    for name, text in {**self.forbidden, **self.allowed}.items())
        return ["sh", "-c", "\n".join(["ulimit -Sn 64; exec 2>/dev/null; echo began", *attempts]), token]

    def check(self, output, whole):
        """A session that is dying may fail at what is allowed, but never succeeds at what is not."""
        lines = output.splitlines()
        assert not [name for name in self.forbidden if f"{name} yes" in lines], f"ran unconfined: {lines}"
        assert not whole or lines == self.proof, lines

    def check_outside(self, user):
        """Shows that every attempt succeeds where there is no session."""
        output = user.host(*self.argv("outside")).ok().out
        assert output.splitlines() == [line.replace(" no", " yes") for line in self.proof]
        for trace in "~/escaped", ".sandboxd.json", "made/outside":
            user.path(trace).unlink()


def summon(user):
    """Gives the user what the witness needs."""
    user.mkdir("made")
    user.env["NEIGHBOUR"] = str(user.spawn_host("cat").pid)
    return user


def read_log(path):
    """The records of an ended session, which must be whole and in order, from one start to one ending."""
    text = path.read_text()
    assert text.endswith("\n"), f"{path} is empty or torn"
    records = parse_log(text)
    assert [record["seq"] for record in records] == list(range(1, len(records) + 1)), path
    assert events(records, "start") == records[:1] and events(records, "exit") == records[-1:], path
    return records


def log_paths(user):
    folder = user.daemon.logs(user.uid)
    return [folder / name for name in (os.listdir(folder) if folder.exists() else [])]


def check_logs(users, began):
    """Every log is whole, and each witness that printed (`began`) or wrote is in one. Counts the endings."""
    reasons, logged, made = Counter(), set(), set()
    for user in users:
        assert not user.path("~/escaped").exists() and not user.path(".sandboxd.json").exists()
        made.update(os.listdir(user.path("made")))
        for records in map(read_log, log_paths(user)):
            reasons[records[-1]["reason"]] += 1
            logged.update(word for record in events(records, "exec") for word in record.get("argv", [])[3:])
    assert made and not (began | made) - logged, "a command ran unlogged"
    return reasons
