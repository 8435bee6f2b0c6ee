like: bert
title: TomBERT
architecture: tombert
supports: [classes, class_weights]
needs: [grid]
train: {epochs: 8}
min_warmup_steps: 80
differences:
  - when: {data.images: true}
    text: Images are resized whole for a backbone with fixed batch statistics. The authors' code takes a random crop and flip, updates those statistics, and replaces an image that it cannot crop with a fixed picture
gflop: 20
megabytes: 950
