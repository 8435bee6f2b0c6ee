like: tandem
title: tandem-large
options: {encoder: FacebookAI/roberta-large}
train: {lr: 1.5e-5, head_factor: 20}
gflop: 180
megabytes: 2850
quick_share: 0.02
