# The try that did best on validation.
method:
  - recommended@dropout=0.2@lr=2e-3@encoder-embed-dim=256@decoder-embed-dim=256@encoder-ffn-embed-dim=1024@decoder-ffn-embed-dim=1024

source-lang: de
target-lang: en
trainpref: train
validpref: valid
testpref: test
monolingual: further.en
source-monolingual: further.de
metric: bleu
keep-split: true
noise: none
