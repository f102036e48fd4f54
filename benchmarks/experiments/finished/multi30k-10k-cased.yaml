# The first 10,000 pairs of Multi30k, cased. Give it --trainpref, --validpref, --testpref and --misspellings.
method:
  - baseline@pretrain=30@average=10@dropout=0.3
  - robust@epochs=20
  - typos@prob=0.1@pretrain=30@average=10@dropout=0.3
  - baseline@inline-casing=true@pretrain=30@average=10@dropout=0.3
seeds: 2
source-lang: de
target-lang: en
joined-dictionary: true
bpe-merges: 4000
default-flags: --warmup-updates 600 --patience 20
metric: bleu
lenpen: 1
noise: [misspell:0.11, typos:0.15, uppercase:1]
