# The first 10,000 pairs of Multi30k, with the setting that each system chose on validation.
# Give it --trainpref, --validpref and --testpref.
method:
  - baseline@pretrain=30@average=10@dropout=0.3@epochs=60
  - advaug@pretrain=30@average=10@dropout=0.2@epochs=30@curriculum-half-life=9300
  - sca@pretrain=30@average=10@dropout=0.2@patience=20
  - simcut@simcut.weight=1@pretrain=30@average=10@dropout=0.2
  - aut@pretrain=30@average=10@dropout=0.2
  - dense
seeds: 2
source-lang: de
target-lang: en
lowercase: true
joined-dictionary: true
bpe-merges: 4000
tokenizer: moses
fallback: none
size: tiny
epochs: 40
lm-epochs: 10
default-flags: --warmup-updates 600 --patience 10
metric: tokenized_bleu
lenpen: 1
noise: [word:0.05, word:0.1, word:0.15, typos:0.15]
min-letters: 4
