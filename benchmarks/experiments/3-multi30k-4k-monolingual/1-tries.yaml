# The 4,000 pairs, the German of the next 12,500, and the English of the last 12,500.
# This try swapped phrases in the synthetic pairs too, and judged a round by its score alone.
method:
  - phrases@prob=0.4@dropout=0.1@weight-decay=0.3@encoder-normalize-before=true@decoder-normalize-before=true@lr=5e-3@warmup-updates=300@anneal=true@finish=4@average=2
validate-only: true
default-flags: --validate-interval 4

source-lang: de
target-lang: en
trainpref: train
validpref: valid
testpref: test
monolingual: further.en
source-monolingual: further.de
upsample: 1
pieces: 10000
metric: bleu
keep-split: true
shared-settings: none
