# MAFAND-MT's development set, of which `compare` holds some out.
method: [baseline]
validate-only: true

source-lang: en
target-lang: yor
trainpref: train
metric: chrf++
