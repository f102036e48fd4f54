# PHOENIX-2014T, from glosses to German, scored on its tokens as they are given.
method:
  - recommended
  - recommended@epochs=80
  # Its training loss stays as high as its validation loss, so it may be held back too much.
  - recommended@weight-decay=0.1
  - baseline@weight-decay=0.1
validate-only: true
noise: none

source-lang: gloss
target-lang: de
trainpref: train
validpref: valid
testpref: test
keep-split: true
tokenizer: none
metric: tokenized_bleu
