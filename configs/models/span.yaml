title: SPAN
architecture: span
supports: [classes, class_weights]
tasks: [jmasa]
learns_overlaps: true
options: {encoder: google-bert/bert-base-uncased, max_pieces: 96}
positive_options: [max_pieces]
train: {optimizer: bertadam, eps: 1.0e-6, weight_decay: 0.01, clip_norm: 1, lr: 2.0e-5, warmup: 0.1, batch_size: 32, epochs: 3}
min_warmup_steps: 16
notes:
  - text: M2DF does not say which variant of SPAN it ran, and this is the joint one
differences:
  - text: The span threshold is fitted on dev, whereas the authors' code fixes it at 8
  - text: Biases and norms have no weight decay, unlike in the authors' code
  - text: Attention masks padding, which the authors' code does not
gflop: 12
