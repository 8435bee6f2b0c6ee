title: BART
architecture: bart
supports: [classes, class_weights]
tasks: [jmasa]
learns_overlaps: true
options: {bart: facebook/bart-base, layers: 6, tune_words: true, beams: 4}
positive_options: [layers, beams]
train: {lr: 5.0e-5, weight_decay: 0.01, warmup: 0.01, clip_value: 5, batch_size: 16, epochs: 50}
quick: {layers: 1, tune_words: false, train.lr: 2.0e-4, train.epochs: 3}
differences:
  - text: Dev is decoded greedily, whereas the authors' code uses its beam of 4 there too
  - text: It generates no opinion spans, which the data lacks
gflop: 14
quick_share: 0.3
megabytes: 560
