# MAFAND-MT's development set, of which `compare` holds some out. These are its defaults.
method: [baseline, varied]
validate-only: true

source-lang: en
target-lang: yor
trainpref: train
metric: chrf++
