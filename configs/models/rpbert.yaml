title: RpBERT
architecture: rpbert
supports: [classes]
tasks: [jmasa]
needs: [pixels]
extra: relations
enabled_by: {relations: relation}
options: {encoder: google-bert/bert-base-uncased, max_pieces: 128, backbone: timm/resnet152.tv_in1k, relation: true}
positive_options: [max_pieces]
# The authors' version of 2020, whose rate M2DF gives.
train: {optimizer: adam, lr: 1.0e-6, head_factor: 100, schedule: constant, batch_size: 4, epochs: 40}
quick: {train.head_factor: 5}
differences:
  - text: The aspect tags are our choice, since the authors' code does entity recognition
  - text: The optional flair word vectors are left out
  - text: The image's vectors directly follow the post, whereas the authors' code puts them after its padding
  - when: {relation: true}
    text: A relation update precedes each step, whereas the authors' code makes one pass over the relation corpus before each epoch
gflop: 250
megabytes: 700
