title: ITM
architecture: itm
supports: [classes, class_weights]
revision: 3
tasks: [masc]
needs: [regions100]
extra: matching  # with `relation: false` too: M2DF replaces the relevance gate, and leaves the box loss
options: {encoder: FacebookAI/roberta-base, max_pieces: 128, regions: 100, relation: true}
positive_options: [max_pieces, regions]
train:
  optimizer: bertadam
  eps: 1.0e-6
  weight_decay: 0.01
  clip_norm: 1
  lr: 1.0e-5
  auxiliary_factor: 0.1
  schedule: squared  # the authors' loop and their optimizer each apply the linear schedule
  warmup: 0.1
  batch_size: 32
  epochs: 9
  select_by: accuracy
min_warmup_steps: 90
quick: {regions: 10, train.optimizer: adamw, train.schedule: linear}
gflop: 50
megabytes: 620
