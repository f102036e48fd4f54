# t5-small, fine-tuned with the defaults on the first 1,000 pairs of Multi30k.
method: [gentle, baseline]
pretrained: google-t5/t5-small
source-prefix: "translate English to German:"
noise: misspell:0.11
misspellings: misspellings.en

source-lang: en
target-lang: de
trainpref: train
validpref: valid
testpref: test
metric: bleu
keep-split: true
