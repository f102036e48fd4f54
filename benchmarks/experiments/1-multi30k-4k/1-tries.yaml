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
  - advgen@src-ratio=0@tgt-ratio=0.2@attack=clean@proposal=neighbours@dropout=0.3@both-ways=40@epochs=10@average=5@pieces=2000
  # Controls for the dropout and the vocabulary, and the two best tries with the usual vocabulary.
  - baseline@dropout=0.2@both-ways=40@epochs=10@average=5@pieces=2000
  - baseline@dropout=0.2@both-ways=40@epochs=10@average=5
  - baseline@pretrain=30@dropout=0.3@average=10
  - dense
  - soft@source=0@target=0.25@temperature=2@labels=1@dropout=0.2@both-ways=40@epochs=10@average=5
  - soft+lexicon@source=0@target=0.25@soft.temperature=2@labels=1@prob=0.15@unknown=0@dropout=0.2@both-ways=40@epochs=10@average=5
  # Lighter forms of the terms whose gradients outweigh the clean one's.
  - simcut@weight=1@dropout=0.2@both-ways=40@epochs=10@average=5
  - advaug@weight=0.5@src-ratio=0.05@attack=clean@dropout=0.2@both-ways=40@epochs=10@average=5
validate-only: true

source-lang: de
target-lang: en
trainpref: train
validpref: valid
testpref: test
metric: bleu
keep-split: true
shared-settings: none
