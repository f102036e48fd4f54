# Only the subwords and the LM read the text.
method: [sca-tuned]
rounds: 0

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
