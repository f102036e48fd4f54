# The weight decay of smaller corpora.
method: [baseline@weight-decay=0.3]
noise: none

source-lang: es
target-lang: hch
trainpref: train
metric: chrf++
