like: umt
title: RDS
architecture: rds
supports: [classes]
tasks: [jmasa]
needs: [grid, clip_text, clip_image]
options: {relation: true}
notes:
  - when: {relation: false}
    text: Our reading of RDS without its router, in which each post goes to the surer tagger
differences:
  - when: {data.images: true}
    text: Images are resized whole for a backbone with fixed batch statistics. The authors' code takes a random crop and flip, updates those statistics, and replaces an image that it cannot crop with a fixed picture
  - text: The aspect tags are our choice, since the authors' code does entity recognition
  - when: {relation: true}
    text: The router's gradient is reset after each step, whereas the authors' code accumulates it
gflop: 65
megabytes: 1030
