# Tries with the settings of the tables, so that the one which is chosen need not be trained again.
method:
  - advaug-tuned
  - sca-tuned
  - recommended
  # Its validation loss still falls after 40 epochs. The baseline gets the same try.
  - recommended@epochs=80
  - baseline@epochs=80
  - advaug@epochs=80
  - sca@epochs=80
  - sca-tuned@epochs=80
  # This gained 1 BLEU on PHOENIX's validation set.
  - recommended@weight-decay=0.1
  # Each lacks one of its two parts.
  - varied@dropout=0.2
  - baseline@dropout=0.1
  # The default for other models, and the same in a wider one.
  - dense
  - dense@lr=2e-3@encoder-embed-dim=256@decoder-embed-dim=256@encoder-ffn-embed-dim=1024@decoder-ffn-embed-dim=1024
validate-only: true
shared-settings:
  - pretrain=0,finish=4,anneal=true,average=2,dropout=0.2,weight-decay=0.3,lr=5e-3
  - encoder-normalize-before=true,decoder-normalize-before=true
pieces: 10000
noise: [word:0.1, typos:0.15]

source-lang: de
target-lang: en
trainpref: train
validpref: valid
testpref: test
test: [[test2017, test2017.de, test2017.en]]
metric: bleu
keep-split: true
