# What the other tries of this number are compared with. It is trained once, for the test set too.
method: [recommended]
validate-only: true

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
