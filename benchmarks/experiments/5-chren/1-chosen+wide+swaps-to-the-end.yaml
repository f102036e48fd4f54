# The form of `recommended` that did best on validation.
method:
  - recommended@dropout=0.2@lr=2e-3@encoder-embed-dim=256@decoder-embed-dim=256@encoder-ffn-embed-dim=1024@decoder-ffn-embed-dim=1024@unswapped-finish=false
noise: none

source-lang: chr
target-lang: en
trainpref: train
validpref: valid
testpref: test
keep-split: true
metric: bleu
