# M2DF's claim on each model's own schedule, with the authors' noise scores. It needs `mabsa data fetch`.
datasets:
  twitter2015:
    path: twitter2015
    noise: {coarse: twitter2015/noise_coarse.json, fine: twitter2015/noise_fine.json}
  twitter2017:
    path: twitter2017
    noise: {coarse: twitter2017/noise_coarse.json, fine: twitter2017/noise_fine.json}
grid:
  model: [capbert, fite, tombert]
  seed: [1, 2, 3, 4, 5]
features.backbone: timm/resnet50.tv_in1k
table:
  from_paper: true
  title: M2DF's curriculum against no curriculum, and against shuffled noise scores
  protocol: {train.select_by: f1}
  columns:
    masc: [accuracy, macro_f1]
  rows:
    - {name: none, strategy: none}
    - {name: dynamic, strategy: dynamic, baseline: none}
    - {name: shuffled, strategy: shuffled, baseline: dynamic}
