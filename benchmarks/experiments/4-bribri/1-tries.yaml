# The training pairs alone, of which `compare` holds some out.
method: [baseline]
validate-only: true

source-lang: es
target-lang: bzd
trainpref: train
metric: chrf++
