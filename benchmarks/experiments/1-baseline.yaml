# The baseline, with the most settings of any system.
method:
  - baseline@pretrain=30@average=10@dropout=0.3@lr=2e-3@warmup-updates=300@epochs=20
  - baseline@pretrain=30@average=10@dropout=0.3@lr=2e-3@warmup-updates=300@epochs=60
  - baseline@pretrain=30@average=10@dropout=0.3@epochs=60
  - baseline@pretrain=30@average=10@dropout=0.2
  - baseline@pretrain=30@average=10@dropout=0.2@epochs=30@patience=30
seeds: 3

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
