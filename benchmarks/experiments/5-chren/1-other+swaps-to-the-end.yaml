# With swapped phrases in the last stage too, as on smaller corpora.
method: [recommended@unswapped-finish=false]
noise: none

source-lang: chr
target-lang: en
trainpref: train
validpref: valid
testpref: test
keep-split: true
metric: bleu
