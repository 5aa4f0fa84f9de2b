"""This library's side of TestAStormOfFaults: it runs each line, and prints what came of that."""

import json
import sys

from sandhub import Hub, SandhubError

with Hub() as hub:
    box = hub.workspace()
    print("{}", flush=True)
    for line in sys.stdin:
        pieces = []
        try:
            outcome = {"result": box.exec(line, on_stdout=pieces.append).stdout}
        except SandhubError as error:
            outcome = {"error": error.code}
        print(json.dumps({**outcome, "streamed": "".join(pieces)}), flush=True)
