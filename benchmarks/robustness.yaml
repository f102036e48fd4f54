# The systems of docs/robustness.md. Run it in the folder that `robustness.py text` has written.
method:
  - baseline@pretrain=30@average=10@dropout=0.3
  - robust@epochs=20
  - typos@prob=0.1@pretrain=30@average=10@dropout=0.3
  - baseline@inline-casing=true@pretrain=30@average=10@dropout=0.3
seeds: 2
source-lang: de
target-lang: en
trainpref: train
validpref: valid
testpref: test
joined-dictionary: true
bpe-merges: 4000
default-flags: --warmup-updates 600 --patience 20
metric: bleu
lenpen: 1
noise: none
