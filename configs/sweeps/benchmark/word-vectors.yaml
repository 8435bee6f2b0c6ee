# The word-vector rows of A²II's Table 2, with BERT's input embeddings in the place of GloVe and ResNet-50 in that of
# ResNet-152. It needs `mabsa data fetch`.
include: a2ii/table2
model: [res-target, ae-lstm, memnet, ram, mimn, esafn]
features:
  vectors: google-bert/bert-base-uncased
  backbone: timm/resnet50.tv_in1k
