title: Res-Target
architecture: res_target
supports: [classes, class_weights]
tasks: [masc]
needs: [vectors, grid]
train: {optimizer: adam, lr: 1.0e-3, schedule: constant, clip_norm: 5, batch_size: 10, epochs: 8, precision: float32}
quick: {train.lr: 2.0e-3}
notes:
  - text: No settings of Res-Target were published, so it takes ESAFN's
gflop: 1
megabytes: 1
