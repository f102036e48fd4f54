# The settings of examples/americasnlp.sh. The organisers rank by chrF++, which is the default.
method:
  # The best baseline of benchmarks/americasnlp-screens.yaml.
  - baseline@pieces=1000@dropout=0.3@max-tokens=1024@average=5@encoder-normalize-before=true@decoder-normalize-before=true@epochs=20
  - recommended
epochs: 24
noise: typos:0.15
