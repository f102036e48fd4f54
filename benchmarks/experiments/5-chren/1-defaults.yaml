# ChrEn's in-domain split.
method: [baseline, recommended]
noise: none

source-lang: chr
target-lang: en
trainpref: train
validpref: valid
testpref: test
keep-split: true
metric: bleu
