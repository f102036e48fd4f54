#!/usr/bin/env bash
# Set up the environment and run the tests. Arguments go to pytest; `-n 0` runs in one process.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
source examples/env.sh

# The models are tiny, so processes gain more than threads. A file stays with one worker, which
# then builds that file's fixtures once.
export OMP_NUM_THREADS=${OMP_NUM_THREADS:-1}
exec python -m pytest -n auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder "$@"
