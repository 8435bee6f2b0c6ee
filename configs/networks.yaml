# The commit that each hub name stands for. Any other network is held at the commit that a directory first used.
# Never edit a line, since cells know a network by its name. For newer weights, write NAME@COMMIT in a recipe.
FacebookAI/roberta-base: e2da8e2f811d1448a5b465c236feacd80ffbac7b
FacebookAI/roberta-large: 722cf37b1afa9454edce342e7895e588b6ff1d59
HuggingFaceTB/SmolVLM-256M-Instruct: d039ab0d4b9311b617e8ffec1d06c8464364aeb3
facebook/bart-base: aadd2ab0ae0c8268c7c9693540e9904811f36177
facebook/detr-resnet-50: 1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b
facebook/dinov2-small: ed25f3a31f01632728cabb09d1542f84ab7b0056
google-bert/bert-base-cased: cd5ef92a9fb2f889e972770a36d4ed042daf221e
google-bert/bert-base-uncased: 86b5e0934494bd15c9632b12f734a8a67f723594
google-bert/bert-large-uncased: 6da4b6a26a1877e173fca3225479512db81a5e5b
google/bert_uncased_L-2_H-128_A-2: 30b0a37ccaaa32f332884b96992754e246e48c5f
google/flan-t5-base: 7bcac572ce56db69c1ea7c8af255c5d7c9672fc2
google/flan-t5-small: 0fc9ddf78a1e988dac52e2dac162b0ede4fd74ab
timm/resnet18.a1_in1k: 491b427b45c94c7fb0e78b5474cc919aff584bbf
timm/resnet50.tv_in1k: 78f3ecfdb38e06d9b8397f662e7ab8fee96026fa
timm/vit_base_patch32_clip_224.openai: a6f597a30f7b82c51704746581f9a4e41421e878
