# The headline rows, with the settings of the papers' tables.
method: [baseline, recommended, sca-tuned, advaug-tuned, simcut@weight=1]
seeds: 2
shared-settings:
  - pretrain=0,finish=4,anneal=true,average=2,dropout=0.2,weight-decay=0.3,lr=5e-3
  - encoder-normalize-before=true,decoder-normalize-before=true
pieces: 10000
noise: [word:0.1, typos:0.15]

source-lang: de
target-lang: en
trainpref: train
validpref: valid
testpref: test
test: [[test2017, test2017.de, test2017.en]]
metric: bleu
keep-split: true
