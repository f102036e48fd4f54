# Plain back-translation: a reverse model translates the English text once. The first stage is the
# baseline's own, and then it trains on the real and the synthetic pairs together.
method: [baseline]
shared-settings:
  - pretrain=40,anneal=true,average=2,dropout=0.2,weight-decay=0.1,lr=5e-3
  - encoder-normalize-before=true,decoder-normalize-before=true
pieces: 10000
epochs: 30
reverse-epochs: 80
upsample: 2

source-lang: de
target-lang: en
trainpref: train
validpref: valid
testpref: test
monolingual: further.en
metric: bleu
keep-split: true
noise: none
