"""What the tests under load and under faults are made of.

witness.py   a command that proves its confinement, and the check of its proof against the logs
census.py    what an idle daemon holds
storm.py     many sessions at once, with processes killed among them
"""
