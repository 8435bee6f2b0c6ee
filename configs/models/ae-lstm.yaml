title: AE-LSTM
architecture: ae_lstm
supports: [classes, class_weights]
tasks: [masc]
needs: [vectors]
options: {states: 300}
positive_options: [states]
train: {optimizer: adam, lr: 1.0e-3, weight_decay: 0.01, schedule: constant, batch_size: 16, epochs: 20, precision: float32}
quick: {states: 100, train.lr: 2.0e-3, train.weight_decay: 0}
notes:
  - text: The code behind the published row was not found, so the settings are ABSA-PyTorch's, on ESAFN's word vectors
gflop: 1
megabytes: 5
