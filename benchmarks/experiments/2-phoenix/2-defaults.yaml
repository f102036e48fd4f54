# The same text, with the defaults, on its test set.
method: [baseline, recommended]
seeds: 2
noise: none

source-lang: gloss
target-lang: de
trainpref: train
validpref: valid
testpref: test
keep-split: true
tokenizer: none
metric: tokenized_bleu
