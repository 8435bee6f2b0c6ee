# Does each image model learn from the text alone? It needs `mabsa data fetch twitter2015 --no-images`, and
# --allow-departures. Every image is blank, so it is given few regions, pixels or queries, which saves their time.
datasets:
  twitter2015: {path: twitter2015}
data.images: false
features:
  backbone: &resnet timm/resnet50.tv_in1k
  detector: detr
  image_side: 64
  vision: facebook/dinov2-small
  vision_side: 28
train.turns: epochs
table:
  from_paper: true
  title: Image models on Twitter-2015's text alone, at full size
  columns:
    masc: [accuracy, macro_f1]
    jmasa: [precision, recall, f1]
  notes:
    - No row reproduces a published one, since none sees the images.
  rows:
    - name: VLP-MABSA
      model: vlp-mabsa
      departures: {regions: 4, train.lr: 5.0e-5, train.epochs: 10, train.turns: 5}  # M2DF's rate
    - name: UMT
      model: umt
      departures: {train.epochs: 5}
    - name: TomBERT
      model: tombert
      # As many steps of warm-up as in eight epochs.
      departures: {train.epochs: 3, train.warmup: 0.27, train.schedule: linear, train.select_by: f1}
    - name: JML
      model: jml
      departures: {backbone: *resnet, relation: false, train.epochs: 5}
    - name: ITM
      model: itm
      departures: {regions: 4, train.epochs: 3, train.schedule: linear, train.select_by: f1}
    - name: A2II
      model: a2ii
      departures: {qformer: google/bert_uncased_L-2_H-128_A-2, fusion: fresh, queries: 4, train.epochs: 1, train.turns: 2}
    - name: RDS
      model: rds
      departures: {relation: false, train.epochs: 4}
    - name: RpBERT
      model: rpbert
      departures: {backbone: *resnet, relation: false, train.epochs: 3}
    - name: OSCGA
      model: oscga
      departures: {features.vectors: google-bert/bert-base-uncased, train.lr: 0.008, train.epochs: 50}  # M2DF's schedule
