# Settings that are tried on validation, before any row of the tables is fixed.
method:
  # A first stage on both directions without the method, as in `dense`.
  - baseline@pretrain=30@dropout=0.3@epochs=12@average=10
  # The method itself on both directions. These differ in their second view: none, cut, soft or attacked.
  - simcut@weight=2@prob=0.1@dropout=0.2@both-ways=40@epochs=10@average=5@pieces=2000
  - baseline@dropout=0.3@pretrain=0@both-ways=40@epochs=10@average=5@pieces=2000
  - soft@weight=2@prob=0.2@dropout=0.2@both-ways=40@epochs=10@average=5@pieces=2000
  - adv@weight=2@two-way=true@attack=clean@tgt-ratio=0.15@dropout=0.2@both-ways=40@epochs=10@average=5@pieces=2000
validate-only: true

source-lang: de
target-lang: en
trainpref: train
validpref: valid
testpref: test
metric: bleu
flags: --advaug-bf16
