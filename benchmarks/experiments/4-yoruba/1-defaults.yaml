# MAFAND-MT's development set, of which `compare` holds some out. No setting is tuned.
method: [baseline, recommended]
seeds: 2
noise: none

source-lang: en
target-lang: yor
trainpref: train
metric: chrf++
