grid: {seed: [1, 2, 3, 4, 5]}
table:
  title: "M2DF Table 9: against text-only models"
  rates: {vlp-mabsa: 5.0e-5}  # Table 8
  protocol: {train.epochs: 50, train.select_by: f1}
  columns:
    jmasa: [precision, recall, f1]
  rows:
    - name: SPAN
      model: span
      published:
        twitter2015: [53.7, 53.9, 53.8]
        twitter2017: [59.6, 61.7, 60.6]
    - name: D-GCN
      model: d-gcn
      published:
        twitter2015: [58.3, 58.8, 58.5]
        twitter2017: [64.2, 64.1, 64.1]
    - name: BART
      model: bart
      published:
        twitter2015: [62.9, 65.0, 63.9]
        twitter2017: [65.2, 65.6, 65.4]
    - name: VLP-MABSA
      model: vlp-mabsa
      published:
        twitter2015: [64.1, 68.6, 66.3]
        twitter2017: [65.8, 67.9, 66.9]
    - name: VLP-MABSA + M2DF
      model: vlp-mabsa
      strategy: dynamic
      baseline: VLP-MABSA
      published:
        twitter2015: [67.0 ± 0.20, 68.3 ± 0.26, 67.6 ± 0.18]
        twitter2017: [67.9 ± 0.10, 68.8 ± 0.37, 68.3 ± 0.18]
