# The Python package.

set working-directory := '../..'

bin := '.tools/venv/bin'

export PYTHONPATH := 'host/python/tests'

# Make the virtual environment, with the package installed from this checkout
setup:
    test -x {{ bin }}/pip || python3 -m venv .tools/venv
    {{ bin }}/pip install --quiet --disable-pip-version-check -r host/python/requirements-dev.txt
    {{ bin }}/pip install --quiet --disable-pip-version-check --no-build-isolation --no-deps -e .

# Check formatting, lints and types
lint:
    {{ bin }}/ruff format --check
    {{ bin }}/ruff check
    {{ bin }}/mypy

# Format the code
fmt:
    {{ bin }}/ruff check --select I --fix
    {{ bin }}/ruff format

# Run the tests
test *arguments:
    {{ bin }}/pytest -q --numprocesses 3 --dist loadgroup --show-capture no {{ arguments }}

# Run the headline scenarios, or those named, through the async transport
bench-scenarios *names:
    @{{ bin }}/python host/python/bench/scenarios.py {{ names }}

# Time first-try successes beside bare httpx and its peers, and time start-up
bench-overhead:
    @{{ bin }}/python host/python/bench/overhead.py
    @{{ bin }}/python host/python/bench/startup.py

# Make mixed calls with faults and cancellations, and check that nothing leaks
soak calls='1000000':
    @{{ bin }}/python host/python/bench/soak.py {{ calls }}

# Play failover, shared load and hedging, or the scenarios named, beside LiteLLM's router
[positional-arguments]
bench-failover *names:
    @{{ bin }}/python host/python/bench/failover.py "$@"
