like: tombert  # no training settings could be read
title: SaliencyBERT
architecture: saliencybert
supports: [classes, class_weights]
options: {hops: 3}
positive_options: [max_pieces, hops]
notes:
  - text: An approximation, since only the abstract of SaliencyBERT could be read
differences: []
megabytes: 510
