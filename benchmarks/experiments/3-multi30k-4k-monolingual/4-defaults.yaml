# The defaults, with the text of both languages.
method: [recommended, baseline, sca-tuned, advaug-tuned]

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
