like: res-target
title: ESAFN
architecture: esafn
supports: [classes, class_weights]
options: {states: 100}
positive_options: [states]
train: {select_by: accuracy}
quick: {train.epochs: 8}
notes: []
differences:
  - when: {data.images: true}
    text: Images are resized whole for a backbone with fixed batch statistics. The authors' code takes a random crop and flip, updates those statistics, and replaces an image that it cannot crop with a fixed picture
  - text: The 26 words nearest to the aspect are read on each side, whereas the authors' code reads the first 24 or 27
megabytes: 5
