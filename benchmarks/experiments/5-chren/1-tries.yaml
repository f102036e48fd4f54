# ChrEn's in-domain split.
method: [baseline]
validate-only: true

source-lang: chr
target-lang: en
trainpref: train
validpref: valid
testpref: test
keep-split: true
metric: bleu
