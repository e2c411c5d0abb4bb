"""Failover, shared load and hedging through the OpenAI SDK, beside LiteLLM's router."""

import asyncio
import logging
import os
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

from dialects import OPENAI, stream
from fakes import Fakes
from table import print_table

HEALTHY_MS = 200
GOOD = OPENAI.reply | {"delayMs": HEALTHY_MS}
OUTAGE_MS = 10_000
RATES = (10, 20, 30)
# A call that takes longer than this has failed.
LIMIT_SECONDS = 90
# Scenarios mostly sleep, but a burst of calls keeps a core busy.
SIDE_BY_SIDE = 3


class Scenario(NamedTuple):
    #: For each target, the control path and the body that start its server.
    servers: list
    calls: int = 200
    per_second: float = 10
    is_shared: bool = False
    is_stream: bool = False
    retry: dict | None = None


def script(*replies):
    return "/script", {"replies": replies}


def refusal(status, wait=None, code=None):
    headers = {"retry-after": str(wait)} if wait else {}
    return {
        "status": status,
        "headers": headers,
        "json": {"error": {"message": "no", "code": code}},
    }


def limited(rate):
    limit = {"perSecond": rate, "burst": rate}
    return "/world", {"latencyMs": HEALTHY_MS, "limit": limit, "headers": "silent"}


def bad_first(server, **more):
    return Scenario([server, script(GOOD)], **more)


SLOW_TAIL = script(
    *[GOOD | {"delayMs": HEALTHY_MS * (20 if n % 50 == 49 else 1)} for n in range(1500)]
)
WARM_UP = Scenario([], calls=1)
SCENARIOS = {
    "healthy": bad_first(script(GOOD)),
    "throttled for an hour": bad_first(script(refusal(429, 3600))),
    "always wait 45 s": bad_first(script(refusal(429, 45))),
    "out of quota": bad_first(script(refusal(429, code="insufficient_quota"))),
    "down": bad_first(("/world", {"refuse": [0, 3_600_000]})),
    "answers 503": bad_first(script(refusal(503))),
    "refuses its key": bad_first(script(refusal(401, code="invalid_api_key"))),
    "recovers": bad_first(
        ("/world", {"latencyMs": HEALTHY_MS, "outage": [0, OUTAGE_MS]}), calls=400
    ),
    "three keys": Scenario([limited(rate) for rate in RATES], 1800, float("inf"), is_shared=True),
    "slow tail": Scenario([SLOW_TAIL] * 2, 1000, 25, retry={"hedgeAfterMs": "auto"}),
    "no content": Scenario(
        [script(stream(OPENAI.opening, fault="stall")), script(OPENAI.good_stream)],
        calls=50,
        is_stream=True,
        retry={"firstContentTimeoutMs": 2000},
    ),
}


def ours(urls, scenario):
    import openai

    import reprise.openai

    targets = [
        {
            "name": f"t{n}",
            "baseUrl": url,
            "key": f"key{n}",
            "priority": 1 if scenario.is_shared else n + 1,
        }
        for n, url in enumerate(urls)
    ]
    config = {"failover": [{"baseUrl": urls[0], "targets": targets}]}
    options = reprise.openai.async_options(config=config, retry=scenario.retry)
    return openai.AsyncOpenAI(api_key="key0", base_url=urls[0], **options).chat.completions.create


def theirs(urls, scenario):
    """One model group, in which a failing deployment is cooled down. The rest is default."""
    # LiteLLM fetches these from its makers when it is imported, unless told not to.
    for part in ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "BLOG_POSTS"):
        os.environ[f"LITELLM_LOCAL_{part}"] = "True"
    import litellm

    litellm.telemetry, litellm.suppress_debug_info = False, True
    models = []
    for n, url in enumerate(urls):
        target = {"model": "openai/m", "api_base": url, "api_key": f"key{n}"}
        order = 1 if scenario.is_shared else n + 1
        models.append({"model_name": "m", "litellm_params": target | {"order": order}})
    stream_timeout = 2 if scenario.is_stream else None
    return litellm.Router(models, stream_timeout=stream_timeout).acompletion


CONTENDERS = {"reprise": ours, "LiteLLM's router": theirs}


async def play(create, scenario):
    """The seconds that each successful call took, and that they all did."""

    async def ask(number):
        messages = [{"role": "user", "content": f"Question {number}"}]
        answer = await create(model="m", messages=messages, stream=scenario.is_stream)
        if scenario.is_stream:
            assert "Danube" in str([chunk async for chunk in answer])

    async def timed(number):
        await asyncio.sleep(number / scenario.per_second)
        begun = time.monotonic()
        await asyncio.wait_for(ask(number), LIMIT_SECONDS)
        return time.monotonic() - begun

    started = time.monotonic()
    results = await asyncio.gather(*map(timed, range(scenario.calls)), return_exceptions=True)
    return sorted(one for one in results if isinstance(one, float)), time.monotonic() - started


def measure(name, contender):
    logging.disable()
    scenario = SCENARIOS[name]
    with Fakes() as fakes:
        runs = [fakes.start(*server) for server in scenario.servers]
        create = CONTENDERS[contender]([f"{run.url}/v1" for run in runs], scenario)
        # The first call imports much of the library, which would bunch up those behind it.
        spare = f"{fakes.start(*script(GOOD)).url}/v1"
        asyncio.run(play(CONTENDERS[contender]([spare], WARM_UP), WARM_UP))
        times, seconds = asyncio.run(play(create, scenario))
        ledgers = [run.requests for run in runs]
    note = ""
    if name == "recovers":
        served = [one["atMs"] for one in ledgers[0] if one["status"] == 200]
        note = f"back after {(served[0] - OUTAGE_MS) / 1e3:.1f} s" if served else "never back"
    elif name == "three keys":
        ideal = (scenario.calls - sum(RATES)) / sum(RATES) + HEALTHY_MS / 1e3
        note = f"{seconds:.1f} s, {seconds / ideal:.2f}x the ideal"
    cuts = statistics.quantiles(times, n=100) if len(times) > 1 else [float("nan")] * 99
    percentiles = [f"{cuts[n - 1] * 1e3:,.0f} ms" for n in (50, 95, 99)]
    requests = " + ".join(str(len(ledger)) for ledger in ledgers)
    return [name, contender, f"{len(times)} of {scenario.calls}", *percentiles, requests, note]


def main(names):
    plays = [(name, contender) for name in names or SCENARIOS for contender in CONTENDERS]
    with ProcessPoolExecutor(SIDE_BY_SIDE) as processes:
        rows = processes.map(measure, *zip(*plays, strict=True))
        columns = [
            "Scenario",
            "Client",
            "Succeeded",
            "Median",
            "95th",
            "99th",
            "Requests by target",
            "",
        ]
        print_table(f"Python: failover, where a healthy reply takes {HEALTHY_MS} ms", columns, rows)


if __name__ == "__main__":
    main(sys.argv[1:])
