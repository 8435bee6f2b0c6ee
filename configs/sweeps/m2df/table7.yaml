grid: {seed: [1, 2, 3, 4, 5]}
table:
  title: "M2DF Table 7: test posts by noise level"
  rates: {vlp-mabsa: 5.0e-5}  # Table 8
  gains: true
  protocol: {train.epochs: 50, train.select_by: f1}
  columns:
    mate: [f1_level1, f1_level2, f1_level3]
    masc: [macro_f1_level1, macro_f1_level2, macro_f1_level3]
    jmasa: [f1_level1, f1_level2, f1_level3]
  notes:
    - The test split is cut into thirds by coarse noise, from the cleanest (1/3) to the noisiest (3/3).
  rows:
    - name: VLP-MABSA
      model: vlp-mabsa
      published:
        twitter2017: [92.7, 91.6, 89.6, 73.4, 73.0, 68.0, 67.2, 69.8, 63.4]
    - name: VLP-MABSA + M2DF
      model: vlp-mabsa
      strategy: dynamic
      baseline: VLP-MABSA
      published:
        twitter2017: [92.9, 92.1, 91.6, 73.6, 73.8, 71.3, 67.8, 71.2, 65.6]
