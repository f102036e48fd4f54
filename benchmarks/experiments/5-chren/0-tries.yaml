# The defaults, and a model of twice the width.
method:
  - baseline
  - recommended@unswapped-finish=false
  - recommended@dropout=0.2@lr=2e-3@encoder-embed-dim=256@decoder-embed-dim=256@encoder-ffn-embed-dim=1024@decoder-ffn-embed-dim=1024@unswapped-finish=false
validate-only: true
noise: none

source-lang: chr
target-lang: en
trainpref: train
validpref: valid
testpref: test
keep-split: true
metric: bleu
