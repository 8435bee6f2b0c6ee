grid: {seed: [1, 2, 3, 4, 5]}
table:
  title: "M2DF Table 3: joint aspect extraction and sentiment"
  rates: {vlp-mabsa: 5.0e-5, oscga: 0.008}  # Table 8, where it differs from the recipes
  protocol: {train.epochs: 50, train.select_by: f1}
  columns:
    jmasa: [precision, recall, f1]
  rows:
    - name: UMT-collapse
      model: umt
      published:
        twitter2015: [60.4, 61.6, 61.0]
        twitter2017: [60.0, 61.7, 60.8]
    - name: UMT-collapse + M2DF
      model: umt
      strategy: dynamic
      baseline: UMT-collapse
      published:
        twitter2015: [61.1 ± 0.40, 63.4 ± 0.57, 62.2 ± 0.10]
        twitter2017: [60.9 ± 0.28, 62.0 ± 0.52, 61.4 ± 0.13]
    - name: OSCGA-collapse
      model: oscga
      published:
        twitter2015: [63.1, 63.7, 63.2]
        twitter2017: [63.5, 63.5, 63.5]
    - name: OSCGA-collapse + M2DF
      model: oscga
      strategy: dynamic
      baseline: OSCGA-collapse
      published:
        twitter2015: [64.4 ± 0.37, 64.6 ± 0.45, 64.5 ± 0.13]
        twitter2017: [64.1 ± 0.11, 63.9 ± 0.16, 64.0 ± 0.12]
    - name: RpBERT
      model: rpbert
      published:
        twitter2015: [49.3, 46.9, 48.0]
        twitter2017: [57.0, 55.4, 56.2]
    - name: RpBERT + M2DF
      model: rpbert
      strategy: dynamic
      relation: false
      baseline: RpBERT
      published:
        twitter2015: [49.3 ± 0.20, 49.0 ± 0.25, 49.2 ± 0.15]
        twitter2017: [56.9 ± 0.34, 56.5 ± 0.38, 56.7 ± 0.22]
    - name: RDS
      model: rds
      published:
        twitter2015: [60.8, 61.7, 61.2]
        twitter2017: [61.8, 62.9, 62.3]
    - name: RDS + M2DF
      model: rds
      strategy: dynamic
      relation: false
      baseline: RDS
      published:
        twitter2015: [61.2 ± 0.12, 63.0 ± 0.35, 62.1 ± 0.15]
        twitter2017: [62.4 ± 0.16, 63.6 ± 0.12, 63.0 ± 0.08]
    - name: JML
      model: jml
      published:
        twitter2015: [64.8, 63.6, 64.0]
        twitter2017: [65.6, 66.1, 65.9]
    - name: JML + M2DF
      model: jml
      strategy: dynamic
      relation: false
      baseline: JML
      published:
        twitter2015: [64.9 ± 0.36, 65.3 ± 0.16, 65.1 ± 0.25]
        twitter2017: [67.7 ± 0.30, 67.0 ± 0.08, 67.3 ± 0.16]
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
