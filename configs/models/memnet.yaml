title: MemNet
architecture: memnet
tasks: [masc]
needs: [vectors]
options: {hops: 3}
# As for AE-LSTM.
train: {optimizer: adam, lr: 1.0e-3, weight_decay: 0.01, schedule: constant, batch_size: 16, epochs: 20, precision: float32}
quick: {train.lr: 2.0e-3, train.weight_decay: 0}
gflop: 1
megabytes: 1
