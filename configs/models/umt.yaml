title: UMT
architecture: umt
supports: [classes]
tasks: [mate, jmasa]
needs: [grid]
options: {encoder: google-bert/bert-base-cased, max_pieces: 128}
positive_options: [max_pieces]
train: {optimizer: bertadam, eps: 1.0e-6, weight_decay: 0.01, clip_norm: 1, lr: 5.0e-5, warmup: 0.1, batch_size: 32, epochs: 24}
min_warmup_steps: 132
quick: {train.lr: 1.0e-3}
differences:
  - when: {data.images: true}
    text: Images are resized whole for a backbone with fixed batch statistics. The authors' code takes a random crop and flip, updates those statistics, and replaces an image that it cannot crop with a fixed picture
  - text: The aspect tags are our choice, since the authors' code does entity recognition
gflop: 22
megabytes: 600
