# The training pairs alone, of which `compare` holds some out.
method: [baseline, recommended]
seeds: 2
noise: none

source-lang: es
target-lang: bzd
trainpref: train
metric: chrf++
