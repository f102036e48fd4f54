# The settings of examples/americasnlp.sh. The organisers rank by chrF++, which is the default.
method:
  # The plain training that did best on Bribri's validation set.
  - baseline@pieces=1000@dropout=0.3@max-tokens=1024@average=5@encoder-normalize-before=true@decoder-normalize-before=true@epochs=20
  - recommended
epochs: 24
shared-settings: pretrain=30,average=10,dropout=0.3
noise: typos:0.15
keep-split: true  # So that scores can be set beside published ones.
