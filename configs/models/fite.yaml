like: capbert
title: FITE
architecture: fite
supports: [classes, class_weights]
needs: [caption, faces]
options: {max_pieces: 128}
train: {epochs: 8, select_by: accuracy}
differences:
  - text: Each encoder has its own attention mask, whereas the authors' code gives the caption's mask to both
gflop: 50
megabytes: 890
