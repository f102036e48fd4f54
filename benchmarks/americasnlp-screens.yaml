# The short runs of docs/results.md, on Bribri. Give this file to examples/americasnlp.sh as --config.
method:
  - baseline@pieces=500@max-tokens=1024@warmup-updates=300@average=3@lenpen=2@encoder-normalize-before=true@decoder-normalize-before=true
  - baseline@pieces=2000@max-tokens=1024@warmup-updates=300@average=3@lenpen=2@encoder-normalize-before=true@decoder-normalize-before=true
  - baseline@pieces=1000@dropout=0.3@max-tokens=1024@average=5@encoder-normalize-before=true@decoder-normalize-before=true@epochs=20
  - baseline@pieces=1000@dropout=0.3@max-tokens=1024@average=5@encoder-normalize-before=true@decoder-normalize-before=true@pretrain=10@epochs=10
  - sparse
  - sparse@gloss=0.3@inline-casing=true
epochs: 16
validate-only: true
