# The defaults with the layers of the published baseline, with SimCut, and with twice the width.
method:
  - recommended@encoder-layers=4@decoder-layers=4@unswapped-finish=false
  - recommended+simcut@weight=1@encoder-layers=4@decoder-layers=4@unswapped-finish=false
  - recommended@dropout=0.2@lr=2e-3@encoder-embed-dim=256@decoder-embed-dim=256@encoder-ffn-embed-dim=1024@decoder-ffn-embed-dim=1024@encoder-layers=4@decoder-layers=4@unswapped-finish=false
validate-only: true
noise: none

source-lang: en
target-lang: de
trainpref: train
validpref: valid
testpref: test
tokenizer: none
metric: tokenized_bleu
keep-split: true
