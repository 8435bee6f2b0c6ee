title: UP-MPF
architecture: up_mpf
supports: [class_weights]
tasks: [masc]
needs: [pixels]
extra: rotations
options: {encoder: google-bert/bert-base-uncased, max_pieces: 128, backbone: timm/nf_resnet50.ra2_in1k, template: 2, side: 3, stage_epochs: 10}
positive_options: [max_pieces, template, side, stage_epochs]
choices: {template: [1, 2]}
train: {lr: 3.0e-5, weight_decay: 5.0e-4, schedule: exponential, decay: 0.01, batch_size: 32, epochs: 100, select_by: accuracy}
quick: {side: 2, stage_epochs: 1, train.epochs: 10}
notes:
  - text: A²II does not give UP-MPF's template, grid side or rate, so they are our choice
differences:
  - text: All epochs are trained, whereas the authors' code stops early
  - when: {data.images: true}
    text: Images are resized whole, whereas the authors' code takes a random crop of each training image
gflop: 25
megabytes: 540
