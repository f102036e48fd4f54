# The settings of examples/multi30k.sh.
method: sca+advaug
epochs: 15
lm-epochs: 10
stock-bleu: true
noise: none
metric: bleu
lenpen: 1
idle-flags: warn
keep-split: true  # So that scores can be set beside published ones.
shared-settings: none
lowercase: true
joined-dictionary: true
bpe-merges: 4000
# The papers split words with Moses, and their dictionaries hold the pieces of training alone.
tokenizer: moses
fallback: none
