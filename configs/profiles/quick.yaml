description: Small networks and short schedules, for a CPU
departure: Quick profile, with small networks and a short schedule
quick: true
cpus: 1
gpus: 0.25
stand_ins:
  google-bert/bert-base-uncased: &small google/bert_uncased_L-2_H-128_A-2
  google-bert/bert-base-cased: *small
  FacebookAI/roberta-base: *small
  FacebookAI/roberta-large: *small
  vinai/bertweet-base: *small
  stanfordnlp/glove: *small
  timm/resnet152.tv_in1k: &resnet timm/resnet18.a1_in1k
  timm/resnet50.tv_in1k: *resnet
  timm/nf_resnet50.ra2_in1k: *resnet
  google/flan-t5-base: google/flan-t5-small
settings:
  train.epochs: 4
  train.batch_size: 16
  train.lr: 3.0e-4
  train.head_factor: 1
  train.select_by: f1
  features.detector: detr
  features.detector_side: 320
  features.normalised: true
  features.image_side: 64
  features.vision: facebook/dinov2-small
  features.vision_side: 112
  features.vector_width: 100
  features.captioner: null
  features.parser: null
