"""The many-calls scenarios through the async transport."""

import asyncio
import sys
from concurrent.futures import ProcessPoolExecutor

import httpx2

from fakes import Fakes, replay, sender
from reprise.httpx2 import AsyncRetryTransport
from table import print_table

# Scenarios mostly sleep, but each opens with a burst that keeps a core busy.
SIDE_BY_SIDE = 2


async def play(run):
    limits = httpx2.Limits(max_connections=1000, max_keepalive_connections=100)
    transport = AsyncRetryTransport(policy=run.policy(), limits=limits)
    async with httpx2.AsyncClient(transport=transport, timeout=None) as client:
        return await replay(run, sender(client))


def judge(name):
    with Fakes() as fakes:
        run = fakes.start(f"/scenarios/{name}?seed=1")
        return run.check(asyncio.run(play(run)), client="reprise (Python)")


def main(names):
    with Fakes() as fakes:
        names = names or [one["name"] for one in fakes.ask("GET", "/scenarios") if one["headline"]]
    with ProcessPoolExecutor(SIDE_BY_SIDE) as processes:
        verdicts = list(processes.map(judge, names))
    rows = [
        (
            name,
            verdict["score"]["summary"],
            "; ".join(verdict["problems"] + verdict["misses"]) or "met",
        )
        for name, verdict in zip(names, verdicts, strict=True)
    ]
    print_table("Python: scenarios", ["Scenario", "Result", "Target"], rows)
    return any(verdict["problems"] for verdict in verdicts)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
