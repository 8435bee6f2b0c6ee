# Published rows that need only Twitter-2017's text files: `mabsa data fetch twitter2017 --no-images`.
datasets:
  twitter2017: {path: twitter2017}
table:
  from_paper: true
  title: Twitter-2017 at full size, on schedules that a CPU can afford
  columns:
    masc: [accuracy, macro_f1]
    jmasa: [precision, recall, f1]
  rows:
    - name: BERT
      model: bert
      train.turns: epochs
      departures: {train.epochs: 3, train.schedule: linear, train.select_by: f1}
      published:
        twitter2017: [68.15, 65.23]
    - name: CapBERT
      model: capbert
      train.shuffle: false  # as in the authors' code
      train.turns: epochs
      departures: {train.epochs: 3, train.shuffle: true, train.select_by: f1}
      published:
        twitter2017: [69.77, 68.42]
    - name: BART
      model: bart
      departures: {train.epochs: 10, train.turns: 5}
      published:
        twitter2017: [null, null, 65.2, 65.6, 65.4]
