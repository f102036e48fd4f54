# By default, synthetic sources have no tag.
method: [recommended]
validate-only: true
tag: <BT>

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
