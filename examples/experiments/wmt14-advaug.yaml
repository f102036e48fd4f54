# The settings of examples/wmt14.sh --paper advaug.
method: advaug
size: base
updates: 100000
lm-epochs: 50
half-life-runs: 10  # AdvAug has 1,000,000, at its 100,000 updates.
default-flags: >-
  --advaug-src-ratio 0.15 --advaug-tgt-ratio 0.15
  --save-interval-updates 5000 --keep-interval-updates 1
noise: none
metric: bleu
lenpen: 1
idle-flags: warn
keep-split: true  # So that scores can be set beside published ones.
shared-settings: none
joined-dictionary: true
bpe-merges: 32000
# The papers split words with Moses, and their dictionaries hold the pieces of training alone.
tokenizer: moses
fallback: none
