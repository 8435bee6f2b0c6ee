grid: {seed: [1, 2, 3, 4, 5]}
table:
  title: "M2DF Table 6: noise metrics and curricula"
  rates: {vlp-mabsa: 5.0e-5}  # Table 8
  protocol: {train.epochs: 50, train.select_by: f1}
  columns:
    mate: [f1]
    masc: [macro_f1]
    jmasa: [f1]
  rows:
    - name: VLP-MABSA
      model: vlp-mabsa
      published:
        twitter2015: [85.1, 72.9, 66.3]
        twitter2017: [91.3, 71.4, 66.9]
    - name: (a) coarse
      model: vlp-mabsa
      strategy: coarse
      baseline: VLP-MABSA
      published:
        twitter2015: [85.8, 73.6, 66.8]
        twitter2017: [91.6, 72.1, 67.4]
    - name: (b) fine
      model: vlp-mabsa
      strategy: fine
      baseline: VLP-MABSA
      published:
        twitter2015: [85.9, 73.9, 67.0]
        twitter2017: [91.6, 72.3, 67.5]
    - name: (c) dynamic
      model: vlp-mabsa
      strategy: dynamic
      baseline: VLP-MABSA
      published:
        twitter2015: [86.3, 74.8, 67.6]
        twitter2017: [92.4, 73.0, 68.3]
    - name: (d) merge
      model: vlp-mabsa
      strategy: merge
      baseline: VLP-MABSA
      published:
        twitter2015: [85.8, 73.8, 66.9]
        twitter2017: [91.7, 72.1, 67.9]
    - name: (e) random
      model: vlp-mabsa
      strategy: random
      baseline: VLP-MABSA
      published:
        twitter2015: [86.1, 74.2, 67.3]
        twitter2017: [91.9, 72.5, 68.0]
    - name: (f) sequential
      model: vlp-mabsa
      strategy: sequential
      baseline: VLP-MABSA
      published:
        twitter2015: [86.2, 74.5, 67.3]
        twitter2017: [92.1, 72.6, 68.2]
