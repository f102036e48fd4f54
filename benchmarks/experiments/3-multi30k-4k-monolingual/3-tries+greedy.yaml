# With text of both languages, the default is to sample.
method: [recommended]
validate-only: true
generation: greedy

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
