# The training pairs alone, of which `compare` holds some out. No setting is tuned.
# The baseline has the weight decay of smaller corpora, and has not been run with its default.
method: [baseline@weight-decay=0.3, recommended]
seeds: 2
noise: none

source-lang: es
target-lang: hch
trainpref: train
metric: chrf++
