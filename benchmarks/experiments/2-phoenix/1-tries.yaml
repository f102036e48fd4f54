# PHOENIX-2014T, from glosses to German, scored on its tokens as they are given.
method:
  # The weight decay of smaller corpora, with which the training loss stays as high as validation's.
  - recommended@weight-decay=0.3
  - recommended@weight-decay=0.3@epochs=80
  - recommended@weight-decay=0.1
  - baseline@weight-decay=0.1
  - recommended@prob=0.2
  # A model of twice the width.
  - baseline@dropout=0.3@lr=2e-3@encoder-embed-dim=256@decoder-embed-dim=256@encoder-ffn-embed-dim=1024@decoder-ffn-embed-dim=1024
  - simcut@weight=1@dropout=0.2@lr=2e-3@encoder-embed-dim=256@decoder-embed-dim=256@encoder-ffn-embed-dim=1024@decoder-ffn-embed-dim=1024
  - recommended@dropout=0.2@lr=2e-3@encoder-embed-dim=256@decoder-embed-dim=256@encoder-ffn-embed-dim=1024@decoder-ffn-embed-dim=1024
  - recommended+simcut@weight=1@dropout=0.2@lr=2e-3@encoder-embed-dim=256@decoder-embed-dim=256@encoder-ffn-embed-dim=1024@decoder-ffn-embed-dim=1024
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
