grid:
  model: [umt, tombert, capbert, vlp-mabsa, a2ii]
  seed: [1, 2, 3, 4, 5]
table:
  title: "Controls: do the noise metrics, and the images, matter?"
  protocol: {train.epochs: 50, train.select_by: f1}
  columns:
    mate: [f1]
    masc: [macro_f1]
    jmasa: [f1]
  rows:
    - name: none
    - name: dynamic
      strategy: dynamic
      baseline: none
    - name: shuffled
      strategy: shuffled
      baseline: dynamic
    - name: released pacing
      strategy: dynamic
      # The authors' code opens fully after 35 of the 50 epochs.
      curriculum: {admit: quantile, pace: linear, start: 0.7, duration: 0.7}
      features.fine_terms: aspects  # the released fine scores follow the gold aspects, also on mate and jmasa
      only_on: {twitter2017: {curriculum.start: 0.2025}}  # its script squares 0.45
      baseline: none
    - name: without images
      data.images: false
      baseline: none
