like: span
title: JML
architecture: jml
supports: [classes, class_weights]
revision: 2
tasks: [mate, masc, jmasa]
needs: [pixels]
extra: relations
enabled_by: {relations: relation}
options: {backbone: timm/resnet152.tv_in1k, relation: true, stage_epochs: 10}
positive_options: [max_pieces, stage_epochs]
unused_when: {stage_epochs: {relation: false}}
train: {epochs: 50}
min_warmup_steps: 275
quick: {stage_epochs: 1, train.epochs: 3}
conventions: {accuracy: extracted_accuracy, precision: string_precision, recall: string_recall, f1: string_f1}
notes:
  - when: {task: masc}
    text: JML's extracted aspects are a post's strongest spans, as many as it has gold aspects
differences:
  - text: The span threshold is fitted on dev, whereas the authors' code fixes it at 8
  - text: Biases and norms have no weight decay, unlike in the authors' code
  - text: Attention masks padding, which the authors' code does not
  - when: {data.images: true}
    text: Images are resized whole and normalised as for ImageNet. The authors' code takes a random crop and flip, and has its own channel statistics
  - text: Dev is scored once an epoch, whereas the authors' code scores it five times
  - text: New biases start at zero, unlike in the authors' code
gflop: 95
megabytes: 1830
