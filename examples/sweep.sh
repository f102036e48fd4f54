#!/usr/bin/env bash
# Run a recipe over the values of one of the papers' settings. Its report draws the curve.
#
# Usage: examples/sweep.sh SETTING RECIPE [THE RECIPE'S OPTIONS]
#   alpha      of mixup, aut and adv (AdvAug's Table 4)
#   src-ratio  of AdvAug's attack on the source
#   tgt-ratio  of its attack on the decoder's input
#   prob       of SCA and its baselines (SCA's Figure 2)
# METHODS and VALUES, with spaces, replace the papers' choices.
# Example: VALUES="0.1 0.2" examples/sweep.sh prob examples/multi30k.sh --pairs 10000
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/lib/common.sh"

case ${1:-} in
alpha) methods="mixup aut adv" values="0.2 0.4 4 8 32" ;;
src-ratio) methods=advaug values="0.1 0.15 0.25" ;;
tgt-ratio) methods=advaug values="0.1 0.15 0.3 0.5" ;;
prob) methods="sca lm-sample smooth blank drop" values="0.05 0.1 0.15 0.2" ;;
-h | --help) usage && exit ;;
*) fail "choose alpha, src-ratio, tgt-ratio or prob; see --help" ;;
esac
[[ -f ${2:-} ]] || fail "name a recipe after $1, such as examples/multi30k.sh"

list=baseline
for method in ${METHODS:-$methods}; do
    for value in ${VALUES:-$values}; do list+=,$method@$1=$value; done
done
run bash "$2" --method "$list" "${@:3}"
