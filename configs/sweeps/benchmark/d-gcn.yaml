# D-GCN needs a parser, and `mabsa data fetch twitter2015 --no-images`.
datasets:
  twitter2015: {path: twitter2015}
train.turns: epochs
table:
  from_paper: true
  title: D-GCN on Twitter-2015, with a base-size encoder
  columns:
    jmasa: [precision, recall, f1]
  rows:
    - name: D-GCN, five epochs
      model: d-gcn
      departures: {encoder: &base google-bert/bert-base-uncased, train.epochs: 5}
      published:
        twitter2015: [58.3, 58.8, 58.5]
    - name: D-GCN, ten epochs
      model: d-gcn
      departures: {encoder: *base, train.epochs: 10, train.warmup: 0.18}  # as many steps of warm-up as in thirty
      published:
        twitter2015: [58.3, 58.8, 58.5]
