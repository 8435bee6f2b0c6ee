title: PVLM
architecture: pvlm
supports: [class_weights]
tasks: [masc]
needs: [grid]
options: {encoder: google-bert/bert-base-uncased, max_pieces: 128, template: 2, image_tokens: 3}
positive_options: [max_pieces, template, image_tokens]
choices: {template: [1, 2, 3]}
features: {backbone: timm/nf_resnet50.ra2_in1k, normalised: false}
train: {lr: 3.0e-5, weight_decay: 5.0e-4, schedule: exponential, decay: 0.02, batch_size: 32, epochs: 100, select_by: accuracy}
quick: {train.epochs: 10}
notes:
  - text: A²II does not give PVLM's template, number of image tokens or rate, so they are our choice
differences:
  - text: All epochs are trained, whereas the authors' code stops early
gflop: 22
