# The settings of examples/americasnlp.sh. The organisers rank by chrF++, which is the default.
method: [baseline, recommended]
epochs: 24
noise: typos:0.15
