"""Reading audit logs."""

import json


def parse_log(text):
    """The records of a log. A last line that is still being written is left out."""
    return [json.loads(line) for line in text.split("\n")[:-1]]


def events(records, event):
    return [record for record in records if record["event"] == event]


def denials(records, kind=None):
    return [record for record in events(records, "deny") if kind in (None, record["kind"])]


def approvals(records):
    """The answer to each question, in order."""
    return [record["answer"] for record in events(records, "approval")]
