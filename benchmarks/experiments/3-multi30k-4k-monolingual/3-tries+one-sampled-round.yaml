# The baseline, which has learnt both directions, translates the English text once, by sampling.
method: [baseline]
validate-only: true
rounds: 1
generation: top10

source-lang: de
target-lang: en
trainpref: train
validpref: valid
testpref: test
monolingual: further.en
metric: bleu
keep-split: true
noise: none
