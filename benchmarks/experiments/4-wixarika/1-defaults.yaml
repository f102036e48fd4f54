# The training pairs alone, of which `compare` holds some out.
method: [baseline, recommended]
seeds: 2
noise: none

source-lang: es
target-lang: hch
trainpref: train
metric: chrf++
