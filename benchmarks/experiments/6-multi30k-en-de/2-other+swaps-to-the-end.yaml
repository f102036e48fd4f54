# With swapped phrases in the last stage too, as on smaller corpora.
method: [recommended@encoder-layers=4@decoder-layers=4@unswapped-finish=false]
noise: none

source-lang: en
target-lang: de
trainpref: train
validpref: valid
testpref: test
tokenizer: none
metric: tokenized_bleu
keep-split: true
