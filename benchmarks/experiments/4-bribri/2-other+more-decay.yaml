# The weight decay of smaller corpora.
method: [baseline@weight-decay=0.3, recommended@weight-decay=0.3]
noise: none

source-lang: es
target-lang: bzd
trainpref: train
metric: chrf++
