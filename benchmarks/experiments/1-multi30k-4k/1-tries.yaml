# Settings that are tried on validation, before any row of the tables is fixed.
method:
  # A first stage on both directions without the method, as in `dense`.
  - baseline@pretrain=30@dropout=0.3@epochs=12@average=10
  # The method itself on both directions.
  - simcut@weight=2@prob=0.1@dropout=0.2@both-ways=40@epochs=10@average=5@pieces=2000
  - baseline@dropout=0.3@pretrain=0@both-ways=40@epochs=10@average=5@pieces=2000
  # Noise on the source makes a model guess at rare words. These leave the source as it is.
  - soft@source=0@target=0.25@temperature=2@labels=1@dropout=0.2@both-ways=40@epochs=10@average=5@pieces=2000
  - lexicon@prob=0.15@unknown=0@dropout=0.2@both-ways=40@epochs=10@average=5@pieces=2000
  # The baseline's own settings, and then the methods on its best ones.
  - baseline@dropout=0.2@both-ways=40@epochs=10@average=5
  - baseline@dropout=0.2@weight-decay=0.3@encoder-normalize-before=true@decoder-normalize-before=true@lr=5e-3@warmup-updates=300@both-ways=40@epochs=10@average=5
  - phrases@prob=0.3@dropout=0.1@weight-decay=0.3@encoder-normalize-before=true@decoder-normalize-before=true@lr=5e-3@warmup-updates=300@both-ways=40@epochs=10@average=5
  - soft@source=0@target=0.3@temperature=2@labels=1@dropout=0.15@weight-decay=0.3@encoder-normalize-before=true@decoder-normalize-before=true@lr=5e-3@warmup-updates=300@anneal=true@both-ways=40@epochs=4@average=2
  - baseline@dropout=0.2@weight-decay=0.3@encoder-normalize-before=true@decoder-normalize-before=true@lr=5e-3@warmup-updates=300@anneal=true@both-ways=40@epochs=4@average=2
  - phrases@prob=0.4@dropout=0.1@pieces=10000@weight-decay=0.3@encoder-normalize-before=true@decoder-normalize-before=true@lr=5e-3@warmup-updates=300@anneal=true@both-ways=40@epochs=4@average=2
  - soft+phrases@prob=0.4@source=0@target=0.2@soft.temperature=2@weight=2@labels=0.5@dropout=0.1@pieces=10000@weight-decay=0.3@encoder-normalize-before=true@decoder-normalize-before=true@lr=5e-3@warmup-updates=300@anneal=true@finish=4@average=2
  - baseline@dropout=0.2@pieces=10000@weight-decay=0.3@encoder-normalize-before=true@decoder-normalize-before=true@lr=5e-3@warmup-updates=300@anneal=true@finish=4@average=2
  - phrases+subwords@phrases.prob=0.4@subwords.prob=0.03@dropout=0.1@pieces=10000@weight-decay=0.3@encoder-normalize-before=true@decoder-normalize-before=true@lr=5e-3@warmup-updates=300@anneal=true@finish=4@average=2
validate-only: true
default-flags: --validate-interval 4

source-lang: de
target-lang: en
trainpref: train
validpref: valid
testpref: test
pieces: 4000
metric: bleu
keep-split: true
shared-settings: none
