#!/usr/bin/env bash
# Build an environment for each of fairseq's three builds, and run the tests there.
#
# Usage: tests/builds.sh [fixed] [conda] [pypi] [-- FLAGS FOR pytest]
# It needs micromamba, and PYTHON310 if Python 3.10 is not `python3.10`.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
environments=${ADVAUG_BUILDS:-$PWD/runs/builds} builds=() status=0
while (($#)) && [[ $1 != -- ]]; do builds+=("$1") && shift; done
((${#builds[@]})) || builds=(fixed conda pypi)

enter() {
    case $1 in
    fixed) ADVAUG_VENV=$environments/fixed source examples/env.sh ;;
    pypi) ADVAUG_VENV=$environments/pypi PYTHON=${PYTHON310:-python3.10} source examples/env.sh ;;
    conda)
        [[ -x $environments/conda/bin/fairseq-train ]] ||
            micromamba create --yes --quiet --prefix "$environments/conda" --file environment.yml || return
        PATH=$environments/conda/bin:$PATH
        python -m pip install --quiet --no-deps -e .
        ;;
    *) echo "builds.sh: choose from fixed, conda and pypi, not '$1'" >&2 && false ;;
    esac
}

for build in "${builds[@]}"; do
    echo "== $build"
    (ADVAUG_USE_ACTIVE_ENV=0 enter "$build" && ADVAUG_USE_ACTIVE_ENV=1 tests/run.sh "${@:2}") || status=1
done
exit $status
