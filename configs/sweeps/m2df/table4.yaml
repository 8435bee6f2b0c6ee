grid: {seed: [1, 2, 3, 4, 5]}
table:
  title: "M2DF Table 4: aspect extraction"
  rates: {vlp-mabsa: 5.0e-5, oscga: 0.008}  # Table 8, where it differs from the recipes
  protocol: {train.epochs: 50, train.select_by: f1}
  columns:
    mate: [precision, recall, f1]
  rows:
    - name: UMT
      model: umt
      published:
        twitter2015: [77.8, 81.7, 79.7]
        twitter2017: [86.7, 86.8, 86.7]
    - name: UMT + M2DF
      model: umt
      strategy: dynamic
      baseline: UMT
      published:
        twitter2015: [79.1 ± 0.14, 81.5 ± 0.33, 80.3 ± 0.12]
        twitter2017: [87.4 ± 0.18, 87.5 ± 0.22, 87.5 ± 0.15]
    - name: OSCGA
      model: oscga
      published:
        twitter2015: [81.7, 82.1, 81.9]
        twitter2017: [90.2, 90.7, 90.4]
    - name: OSCGA + M2DF
      model: oscga
      strategy: dynamic
      baseline: OSCGA
      published:
        twitter2015: [82.0 ± 0.10, 82.8 ± 0.31, 82.4 ± 0.13]
        twitter2017: [90.3 ± 0.15, 91.5 ± 0.17, 90.9 ± 0.07]
    - name: JML
      model: jml
      published:
        twitter2015: [82.9, 81.2, 82.0]
        twitter2017: [90.2, 90.9, 90.5]
    - name: JML + M2DF
      model: jml
      strategy: dynamic
      relation: false
      baseline: JML
      published:
        twitter2015: [84.0 ± 0.26, 82.3 ± 0.12, 83.1 ± 0.14]
        twitter2017: [91.1 ± 0.11, 90.9 ± 0.18, 91.0 ± 0.12]
    - name: VLP-MABSA
      model: vlp-mabsa
      published:
        twitter2015: [82.2, 88.2, 85.1]
        twitter2017: [89.9, 92.5, 91.3]
    - name: VLP-MABSA + M2DF
      model: vlp-mabsa
      strategy: dynamic
      baseline: VLP-MABSA
      published:
        twitter2015: [85.2 ± 0.24, 87.4 ± 0.20, 86.3 ± 0.15]
        twitter2017: [91.5 ± 0.25, 93.2 ± 0.23, 92.4 ± 0.14]
