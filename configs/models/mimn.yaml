title: MIMN
architecture: mimn
supports: [classes, class_weights]
tasks: [masc]
needs: [vectors, grid]
options: {states: 100, hops: 3}
positive_options: [states, hops]
features: {backbone: timm/resnet50.tv_in1k}
train: {optimizer: adam, lr: 1.0e-3, schedule: constant, batch_size: 128, epochs: 100, precision: float32}
quick: {train.lr: 1.0e-3}
notes:
  - text: MIMN's settings are those of its code for product reviews, since none for Twitter were published
differences:
  - text: All epochs are trained, whereas the authors' code stops early
  - text: A post has one image, whereas the authors' code reads up to five
gflop: 1
megabytes: 15
