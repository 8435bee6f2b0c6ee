title: D-GCN
architecture: d_gcn
supports: [classes, class_weights]
tasks: [jmasa]
needs: [parse]
options: {encoder: google-bert/bert-large-uncased, max_pieces: 128}
positive_options: [max_pieces]
train: {optimizer: bertadam, eps: 1.0e-6, weight_decay: 0.01, clip_norm: 1, lr: 3.0e-5, warmup: 0.06, batch_size: 32, epochs: 30}
min_warmup_steps: 99
quick:
  encoder: google/bert_uncased_L-2_H-128_A-2
  # Under BertAdam's large first steps, the small encoder collapses to tagging nothing.
  train.optimizer: adamw
  train.lr: 1.0e-3
  train.head_factor: 10
  train.warmup: 0.2
notes:
  - text: M2DF does not give D-GCN's encoder, so the recipe takes BERT-large, as its authors' scripts do
gflop: 42
megabytes: 1350
