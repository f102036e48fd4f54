# The settings of examples/americasnlp.sh. The organisers rank by chrF++, which is the default.
method: [baseline, recommended]
epochs: 30
lenpen: [0.6, 1, 1.5, 2, 3]
noise: typos:0.15
