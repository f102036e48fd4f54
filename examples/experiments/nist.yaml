# The settings of examples/nist.sh, as in the AdvAug paper.
method: advaug
size: base
updates: 100000  # The half-life comes to 250,000.
lm-epochs: 50
default-flags: --advaug-src-ratio 0.25 --advaug-tgt-ratio 0.50
noise: none
metric: bleu
lenpen: 1
idle-flags: warn
keep-split: true  # So that scores can be set beside published ones.
shared-settings: none
lowercase: true
bpe-merges: 60000
# The papers split words with Moses, and their dictionaries hold the pieces of training alone.
tokenizer: moses
fallback: none
