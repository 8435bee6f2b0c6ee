# The rows of A²II's Table 2 that need only `mabsa data fetch`, with ResNet-50 in the place of ResNet-152.
include: a2ii/table2
model: [bert, tombert, capbert, fite]
features.backbone: timm/resnet50.tv_in1k
