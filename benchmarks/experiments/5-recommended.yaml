# The candidates for the preset `recommended`, which is the better of them on validation.
method:
  - simcut@simcut.weight=1@pretrain=30@average=10@dropout=0.2
  - aut+simcut@simcut.weight=1@pretrain=30@average=10@dropout=0.2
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
