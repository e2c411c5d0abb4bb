"""A new process, from its start to its first response, with and without reprise."""

import os
import statistics
import subprocess
import sys
import tempfile
import time

from fakes import Fakes
from table import print_table

ROUNDS = 15
BARE = "import httpx, sys; httpx.Client().get(sys.argv[1]).raise_for_status()"
OURS = (
    "import httpx, sys; from reprise.httpx import RetryTransport;"
    "httpx.Client(transport=RetryTransport()).get(sys.argv[1]).raise_for_status()"
)


def milliseconds(code, url, folder, cache="cache"):
    # An installed package has its bytecode, which a checkout may not.
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": f"{folder}/bytecode"}
    env["XDG_CACHE_HOME"] = f"{folder}/{cache}"
    started = time.perf_counter()
    subprocess.run([sys.executable, "-c", code, url], env=env, check=True)
    return (time.perf_counter() - started) * 1e3


def main():
    with Fakes() as fakes, tempfile.TemporaryDirectory() as folder:
        url = fakes.start("/sink").url
        milliseconds(OURS, url, folder)
        cold = milliseconds(OURS, url, folder, cache="empty")
        rounds = [[milliseconds(code, url, folder) for code in (BARE, OURS)] for _ in range(ROUNDS)]
    bare, warm = map(statistics.median, zip(*rounds, strict=True))
    times = {"bare httpx": bare, "reprise, cached": warm, "reprise, first run": cold}
    rows = [(name, f"{ms:.0f} ms", f"{ms - bare:+.0f} ms") for name, ms in times.items()]
    print_table("Python: start-up", ["Client", "To the first response", "Added"], rows)


if __name__ == "__main__":
    main()
