# The defaults, with the layers of the published baseline.
method: [recommended@encoder-layers=4@decoder-layers=4]
noise: none

source-lang: en
target-lang: de
trainpref: train
validpref: valid
testpref: test
tokenizer: none
metric: tokenized_bleu
keep-split: true
