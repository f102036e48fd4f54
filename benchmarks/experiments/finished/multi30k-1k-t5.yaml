# t5-small on the first 1,000 pairs of Multi30k. Give it --trainpref, --validpref, --testpref and --misspellings.
source-lang: en
target-lang: de
pretrained: google-t5/t5-small
source-prefix: "translate English to German:"
method:
  - baseline
  - baseline@lr=0@max-update=1  # Zero-shot.
  - agree+typos@weight=0.5@prob=0.15
  - sca@side=source
  - robust
  - simcut
  - advaug@share=0.5@attack=clean@proposal=neighbours
epochs: 2
lm-epochs: 8
beam: 1
metric: bleu
lenpen: 1
noise: misspell:0.11
