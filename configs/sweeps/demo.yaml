# A small experiment: does training from clean to noisy images help, and does the picture?
profile: quick
datasets:
  demo: {synthetic: true}
grid: {seed: [1, 2, 3]}
table:
  title: "Demo: M2DF's coarse curriculum on synthetic posts"
  columns:
    mate: [f1]
    masc: [macro_f1]
    jmasa: [f1]
  rows:
    - &umt {name: UMT, model: umt, train: {epochs: 5, turns: 10, lr: 3.0e-4, head_factor: 5}}
    - {<<: *umt, name: UMT + curriculum, strategy: coarse, baseline: UMT}
    - &tombert {name: TomBERT, model: tombert, train: {epochs: 5, turns: 10}}
    - {<<: *tombert, name: TomBERT + curriculum, strategy: coarse, baseline: TomBERT}
    - {<<: *tombert, name: TomBERT without images, data.images: false, baseline: TomBERT}
