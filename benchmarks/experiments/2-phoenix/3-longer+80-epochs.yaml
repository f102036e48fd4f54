# Twice the training, which gained 1 BLEU on validation.
method: [recommended@weight-decay=0.3@epochs=80]
noise: none

source-lang: gloss
target-lang: de
trainpref: train
validpref: valid
testpref: test
keep-split: true
tokenizer: none
metric: tokenized_bleu
