title: OSCGA
architecture: oscga
supports: [classes]
revision: 2
tasks: [mate, jmasa]
needs: [vectors, objects]
options: {dropout: 0.6}
features: {vector_width: 200}
train: {optimizer: sgd, lr: 0.005, weight_decay: 1.0e-8, schedule: inverse, decay: 0.05, batch_size: 10, epochs: 200, precision: float32}
quick: {dropout: 0.2, train.optimizer: adam, train.lr: 2.0e-3}
differences:
  - text: The aspect tags are our choice, since the authors' code does entity recognition
gflop: 2
megabytes: 15
