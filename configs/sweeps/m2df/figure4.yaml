grid: {seed: [1, 2, 3, 4, 5]}
table:
  from_paper: true
  title: "M2DF Figure 4: training time"
  rates: {vlp-mabsa: 5.0e-5}  # Table 8
  plot: bars
  protocol: {train.epochs: 50, train.select_by: f1}
  columns:
    jmasa: [train_seconds, seconds_to_best]
  notes:
    - Both rows take the same steps. The time to the best turn includes validation.
  rows:
    - name: VLP-MABSA
      model: vlp-mabsa
    - name: VLP-MABSA + M2DF
      model: vlp-mabsa
      strategy: dynamic
      baseline: VLP-MABSA
