# The settings of examples/iwslt14.sh, as in the SCA paper. It adds --lowercase for German.
method: sca
size: iwslt
updates: 50000
lm-epochs: 50
default-flags: --weight-decay 0.0001
noise: none
metric: bleu
lenpen: 1
idle-flags: warn
keep-split: true  # So that scores can be set beside published ones.
shared-settings: none
joined-dictionary: true
bpe-merges: 10000
max-length: 175
# The papers split words with Moses, and their dictionaries hold the pieces of training alone.
tokenizer: moses
fallback: none
