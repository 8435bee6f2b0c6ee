grid: {seed: [1, 2, 3, 4, 5]}
table:
  title: "A²II Table 3: ablations"
  protocol: {train.turns: epochs}
  columns:
    masc: [accuracy, macro_f1, related_share]
  rows:
    - name: A2II
      model: a2ii
      published:
        twitter2015: [79.46, 75.16, null]
        twitter2017: [74.39, 72.35, null]
    - name: A2II (frozen selector)
      model: a2ii
      selector: frozen
      baseline: A2II
    - name: w/o Aspect
      model: a2ii
      query: post
      baseline: A2II
      published:
        twitter2015: [77.72, 73.82, null]
        twitter2017: [73.01, 71.55, null]
    - name: w/o Fusion
      model: a2ii
      fusion: fresh
      baseline: A2II
      published:
        twitter2015: [78.30, 74.04, null]
        twitter2017: [72.37, 70.36, null]
    - name: w/o Selector
      model: a2ii
      selector: none
      baseline: A2II
      published:
        twitter2015: [77.82, 72.55, null]
        twitter2017: [71.72, 70.24, null]
