"""Usage: touch_paths.py MARK PATH...

Appends MARK to each path, making it if need be, and prints a JSON list of the first line that each had.
"""

import contextlib
import json
import sys


def first_line(path):
    with contextlib.suppress(OSError), open(path) as file:
        return file.readline().rstrip("\n")


mark, *paths = sys.argv[1:]
print(json.dumps([first_line(path) for path in paths]))
for path in paths:
    with contextlib.suppress(OSError), open(path, "a") as file:
        file.write(f"{mark} {path}\n")
