# The settings of examples/compare.sh.
method: [baseline, advaug]
epochs: 40
lm-epochs: 20
noise: [word:0.05, word:0.1, word:0.15, typos:0.15]
metric: bleu
lenpen: 1
idle-flags: warn
