# The settings of Wu et al. (2021), to which the other tries are compared.
method:
  - baseline@encoder-layers=4@decoder-layers=4@lr=0.005@warmup-updates=2000@max-tokens=4096@update-freq=2
shared-settings: pretrain=0,average=10,dropout=0.3
updates: 8000
pieces: 10000
noise: none
validate-only: true

source-lang: en
target-lang: de
trainpref: train
validpref: valid
testpref: test
tokenizer: none
metric: tokenized_bleu
keep-split: true
