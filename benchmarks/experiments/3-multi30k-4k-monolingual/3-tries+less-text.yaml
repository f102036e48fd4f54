# One sentence of each language for each pair, in place of three.
method: [recommended]
validate-only: true
monolingual-sentences: 4000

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
