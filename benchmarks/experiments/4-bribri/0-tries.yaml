# Less weight decay gained on PHOENIX's validation set, and this corpus is about as large.
method: [recommended@weight-decay=0.1]
validate-only: true
noise: none

source-lang: es
target-lang: bzd
trainpref: train
metric: chrf++
