# fairseq-hydra-train --config-dir examples/hydra --config-name advaug \
#     task.data=/absolute/path/to/data checkpoint.save_dir=/absolute/path/to/model
common:
  user_dir: fairseq_advaug  # If fairseq cannot find it: the path that `fairseq-advaug doctor` prints.
task:
  _name: augmented_translation
  data: ???
  augment: none
criterion:
  _name: advaug
  label_smoothing: 0.1
  advaug_terms: clean,aut,adv
model:
  _name: advaug_transformer_tiny
  dropout: 0.1
  share_decoder_input_output_embed: true
dataset:
  max_tokens: 2048
optimizer:
  _name: adam
  adam_betas: (0.9,0.98)
lr_scheduler:
  _name: inverse_sqrt
  warmup_updates: 600
optimization:
  lr: [0.003]
  max_update: 5000
checkpoint:
  no_epoch_checkpoints: true
