# Soft contextual augmentation.
method:
  - sca@pretrain=30@average=10@dropout=0.2@lr=2e-3@warmup-updates=300@epochs=20
  - sca@pretrain=30@average=10@dropout=0.2
  - sca@pretrain=30@average=10@dropout=0.2@patience=20
seeds: 2

# The rest is the same for every system, as all share one folder and their first stage.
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
