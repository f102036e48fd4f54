# The try that did best on validation.
method:
  - recommended+simcut@weight=1@dropout=0.2@lr=2e-3@encoder-embed-dim=256@decoder-embed-dim=256@encoder-ffn-embed-dim=1024@decoder-ffn-embed-dim=1024
noise: none

source-lang: gloss
target-lang: de
trainpref: train
validpref: valid
testpref: test
keep-split: true
tokenizer: none
metric: tokenized_bleu
