# The published rows that need only Twitter-2015's text files: `mabsa data fetch twitter2015 --no-images`.
datasets:
  twitter2015:
    path: twitter2015
    noise: {coarse: twitter2015/noise_coarse.json, fine: twitter2015/noise_fine.json}
table:
  title: Twitter-2015 at full size, on schedules that a CPU can afford
  columns:
    masc: [accuracy, macro_f1]
    jmasa: [precision, recall, f1]
  rows:
    - name: BERT
      model: bert
      train.turns: epochs
      departures: {train.epochs: 3, train.turns: 6, train.schedule: linear, train.select_by: f1}
      published:
        twitter2015: [74.15, 68.86]
    - name: CapBERT
      model: capbert
      train.shuffle: false  # as in the authors' code
      train.turns: epochs
      departures: {train.epochs: 3, train.turns: 12, train.shuffle: true, train.select_by: f1}
      published:
        twitter2015: [78.01, 73.25]
    - name: CapBERT, six epochs
      model: capbert
      train.shuffle: false
      train.turns: epochs
      published:
        twitter2015: [78.01, 73.25]
    - name: CapBERT + M2DF
      model: capbert
      train.shuffle: false
      strategy: dynamic
      train.epochs: 50
      train.select_by: f1
      departures: {train.epochs: 3, train.turns: 12, train.shuffle: true, train.select_by: f1}
      baseline: CapBERT
      published:
        twitter2015: [78.4 ± 0.12, 74.0 ± 0.08]
    - name: FITE
      model: fite
      train.shuffle: false
      train.turns: epochs
      departures: {train.epochs: 2}
      published:
        twitter2015: [78.49, 73.90]
    - name: SPAN
      model: span
      train.turns: epochs
      published:
        twitter2015: [null, null, 53.7, 53.9, 53.8]
    - name: BART
      model: bart
      departures: {train.epochs: 10, train.turns: epochs}
      published:
        twitter2015: [null, null, 62.9, 65.0, 63.9]
