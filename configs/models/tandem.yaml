title: tandem
architecture: tandem
supports: [classes, class_weights]
revision: 2
tasks: [mate, masc, jmasa]
needs: [description]
enabled_by: {description: descriptions}
options: {encoder: FacebookAI/roberta-base, max_pieces: 128, descriptions: true, description_pieces: 160, question: false}
positive_options: [max_pieces, description_pieces]
unused_when:
  descriptions: {task: mate}
  description_pieces: {task: mate, descriptions: false}
  question: {task: mate}
train: {lr: 3.0e-5, head_factor: 10, weight_decay: 0.01, warmup: 0.1, clip_norm: 1, batch_size: 16, epochs: 5, turns: 10}
quick: {train.lr: 5.0e-4}
gflop: 55
megabytes: 1000
