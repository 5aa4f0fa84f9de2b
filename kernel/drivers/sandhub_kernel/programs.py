"""Runs the programs of ! commands and magics."""

from __future__ import annotations

import subprocess
import sys

from . import environment, streams


def run(command: list[str], capture: bool = False) -> subprocess.CompletedProcess[bytes]:
    """Runs a program whose output is captured, or else goes where print does."""
    streams.flush()
    if capture:
        ended = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False)
    else:
        stdout, stderr = (None if streams.is_own(stream) else subprocess.PIPE for stream in (sys.stdout, sys.stderr))
        ended = subprocess.run(command, stdout=stdout, stderr=stderr, check=False)
        for output, stream in ((ended.stdout, sys.stdout), (ended.stderr, sys.stderr)):
            if output:
                stream.write(output.decode(errors="replace"))
    environment.refresh_import_caches()
    return ended
