# The settings of examples/iwslt16.sh, as in the AdvAug paper.
method: advaug
size: base
updates: 40000  # The half-life comes to 100,000.
lm-epochs: 50
default-flags: --advaug-src-ratio 0.15 --advaug-tgt-ratio 0.30
noise: none
metric: bleu
lenpen: 1
idle-flags: warn
keep-split: true  # So that scores can be set beside published ones.
shared-settings: none
joined-dictionary: true
bpe-merges: 20000
# The papers split words with Moses, and their dictionaries hold the pieces of training alone.
tokenizer: moses
fallback: none
