# The settings of examples/backtranslate.sh.
method: baseline
epochs: 15
lm-epochs: 50
noise: none
metric: bleu
lenpen: 1
idle-flags: warn
