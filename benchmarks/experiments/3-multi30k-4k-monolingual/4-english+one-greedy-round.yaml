# The baseline, which has learnt both directions, translates the English text once, with its default search.
method: [baseline]
rounds: 1

source-lang: de
target-lang: en
trainpref: train
validpref: valid
testpref: test
monolingual: further.en
metric: bleu
keep-split: true
noise: none
