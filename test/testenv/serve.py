"""Takes one JSON request a line on standard input, and prints what the script before this one answers."""

import json
import os
import sys

for line in sys.stdin:
    try:
        reply = answer(json.loads(line))
    except BaseException as error:  # a panic in a reader is not an Exception
        reply = {"error": repr(error)}
    print(json.dumps(reply), flush=True)
os._exit(0)
