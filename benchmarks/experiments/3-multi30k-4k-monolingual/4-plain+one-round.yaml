# Plain back-translation: a reverse model translates the English text once.
method: [baseline]
reverse-epochs: 30

source-lang: de
target-lang: en
trainpref: train
validpref: valid
testpref: test
monolingual: further.en
metric: bleu
keep-split: true
noise: none
