grid:
  model: [capbert, tombert, a2ii]
  strategy: [none, dynamic]
  data.swapped: [0, 0.25, 0.5, 0.75, 1]
  seed: [1, 2, 3, 4, 5]
table:
  title: Scores against the share of swapped images
  plot: curve
  x: data.swapped
  columns:
    mate: [f1]
    masc: [macro_f1, related_share]
    jmasa: [f1]
