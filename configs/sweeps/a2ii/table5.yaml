grid: {seed: [1, 2, 3, 4, 5], data.draw: [1, 2]}
table:
  title: "A²II Table 5: few-shot classification"
  protocol: {data.shots: 12, train.turns: epochs, train.epochs: 100}  # the baselines' epochs; A²II gives none
  columns:
    masc: [accuracy, macro_f1]
  notes:
    - Every row trains on 36 aspects and chooses its turn on 36 others, although PVLM's own code takes all of dev. Scores average two draws.
  rows:
    - name: PVLM
      model: pvlm
      published:
        twitter2015: [60.85, 47.65]
        twitter2017: [52.29, 51.14]
    - name: UP-MPF
      model: up-mpf
      published:
        twitter2015: [56.03, 53.06]
        twitter2017: [52.61, 52.44]
    - name: A2II
      model: a2ii
      baseline: UP-MPF
      published:
        twitter2015: [63.16, 61.24]
        twitter2017: [53.97, 53.30]
