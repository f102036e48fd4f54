# The settings of examples/backtranslate.sh.
method: baseline
epochs: 15
reverse-epochs: 30
lm-epochs: 50
noise: none
metric: bleu
lenpen: 1
idle-flags: warn
