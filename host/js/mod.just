# The JavaScript package, reprise-retry.

set working-directory := '../..'

biome := "cd host/js && ../../node_modules/.bin/biome check"

# Install the tools, and the libraries that the tests run.
setup:
    cmp -s package-lock.json node_modules/.installed || { npm ci --no-audit --no-fund && cp package-lock.json node_modules/.installed; }

# Regenerate host/js/dist from the policy component and the source.
build:
    node host/js/scripts/build.js host/js/dist

# Check format, lints and types, and that host/js/dist is current.
lint:
    {{ biome }} --error-on-warnings
    node host/js/scripts/build.js node_modules/.cache/reprise-dist
    diff -rq host/js/dist node_modules/.cache/reprise-dist || { echo "host/js/dist is stale: run 'just js build'"; exit 1; }

# Format the code, and apply safe fixes.
fmt:
    {{ biome }} --write

# Run the tests against the fake providers.
test:
    node --test --test-concurrency=3 --test-timeout=150000 host/js/test/*.test.js

# Play the scenarios through reprise and its peers.
bench-scenarios:
    node host/js/bench/scenarios.js

# Time first-try successes and start-up, beside bare fetch and its peers.
bench-overhead:
    node host/js/bench/overhead.js

# Make mixed calls with faults and cancellations, and check that nothing is left behind.
soak calls="1000000":
    node --expose-gc host/js/bench/soak.js {{ calls }}
