# Stands in for the list of runs when `tests/gpu.sh train` is rehearsed without a GPU.
method: [baseline@max-update=3, advaug@max-update=3]
validate-only: true
shared-settings: none
source-lang: de
target-lang: en
trainpref: valid
validpref: test
pieces: 200
beam: 1
metric: bleu
flags: --max-tokens 256 --max-target-positions 64
