title: CapBERT
architecture: capbert
supports: [classes, class_weights]
tasks: [masc]
needs: [caption]
options: {encoder: google-bert/bert-base-uncased, max_pieces: 80}
positive_options: [max_pieces]
train: {lr: 5.0e-5, eps: 1.0e-6, clip_norm: 1, batch_size: 16, epochs: 6, select_by: last}
gflop: 30
