grid: {seed: [1, 2, 3, 4, 5]}
table:
  title: "M2DF Table 10: other networks for the noise metrics"
  rates: {vlp-mabsa: 5.0e-5}  # Table 8
  protocol: {train.epochs: 50, train.select_by: f1}
  columns:
    jmasa: [precision, recall, f1]
  rows:
    - name: VLP-MABSA + M2DF
      model: vlp-mabsa
      strategy: dynamic
      published:
        twitter2015: [67.0 ± 0.20, 68.3 ± 0.26, 67.6 ± 0.18]
        twitter2017: [67.9 ± 0.10, 68.8 ± 0.37, 68.3 ± 0.18]
    - name: VLP-MABSA + M2DF (ViLBERT)
      model: vlp-mabsa
      strategy: dynamic
      features.noise: vilbert
      baseline: VLP-MABSA + M2DF
      published:
        twitter2015: [66.6 ± 0.09, 67.9 ± 0.25, 67.2 ± 0.11]
        twitter2017: [67.3 ± 0.29, 68.2 ± 0.13, 67.7 ± 0.17]
    - name: VLP-MABSA + M2DF (Faster R-CNN)
      model: vlp-mabsa
      strategy: dynamic
      features.fine_detector: faster-rcnn
      baseline: VLP-MABSA + M2DF
      published:
        twitter2015: [66.9 ± 0.40, 68.1 ± 0.18, 67.5 ± 0.11]
        twitter2017: [67.7 ± 0.18, 68.6 ± 0.18, 68.1 ± 0.09]
