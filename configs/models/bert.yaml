title: BERT
architecture: bert
supports: [classes, class_weights]
revision: 2
tasks: [masc]
options: {encoder: google-bert/bert-base-uncased, max_pieces: 64}
positive_options: [max_pieces]
train:
  optimizer: bertadam
  eps: 1.0e-6
  weight_decay: 0.01
  clip_norm: 1
  lr: 5.0e-5
  schedule: squared  # the authors' loop and their optimizer each apply the linear schedule
  warmup: 0.1
  batch_size: 32
  epochs: 6
  select_by: accuracy
min_warmup_steps: 60
quick: {train.schedule: linear}
gflop: 15
