# The same, with English text of another domain.
method: [recommended@unswapped-finish=false]
monolingual: news.en
noise: none

source-lang: chr
target-lang: en
trainpref: train
validpref: valid
testpref: test
keep-split: true
metric: bleu
