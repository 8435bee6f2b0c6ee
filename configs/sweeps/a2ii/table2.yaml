grid: {seed: [1, 2, 3, 4, 5]}
table:
  title: "A²II Table 2: aspect sentiment classification"
  protocol: {train.turns: epochs}
  columns:
    masc: [accuracy, macro_f1]
  rows:
    - name: Res-Target
      model: res-target
      published:
        twitter2015: [59.88, 46.48]
        twitter2017: [58.59, 53.98]
    - name: AE-LSTM
      model: ae-lstm
      published:
        twitter2015: [70.30, 63.43]
        twitter2017: [61.67, 57.97]
    - name: MemNet
      model: memnet
      published:
        twitter2015: [70.11, 61.76]
        twitter2017: [64.18, 60.90]
    - name: RAM
      model: ram
      published:
        twitter2015: [70.68, 63.05]
        twitter2017: [64.42, 61.01]
    - name: BERT
      model: bert
      published:
        twitter2015: [74.15, 68.86]
        twitter2017: [68.15, 65.23]
    - name: MIMN
      model: mimn
      published:
        twitter2015: [71.84, 65.69]
        twitter2017: [65.88, 62.99]
    - name: ESAFN
      model: esafn
      train.turns: 51  # its code validates every 50 steps
      only_on: {twitter2017: {train.turns: 57}}
      published:
        twitter2015: [73.38, 67.37]
        twitter2017: [67.83, 64.22]
    - name: TomBERT
      model: tombert
      published:
        twitter2015: [77.15, 71.15]
        twitter2017: [70.34, 68.03]
    - name: CapBERT
      model: capbert
      train.shuffle: false  # as in the authors' code
      published:
        twitter2015: [78.01, 73.25]
        twitter2017: [69.77, 68.42]
    - name: CapBERT-DE
      model: capbert-de
      train.shuffle: false
      published:
        twitter2015: [77.92, 73.90]
        twitter2017: [72.30, 70.20]
    - name: VLP-MABSA
      model: vlp-mabsa
      published:
        twitter2015: [78.60, 73.80]
        twitter2017: [73.80, 71.80]
    - name: SaliencyBERT
      model: saliencybert
      published:
        twitter2015: [77.03, 72.36]
        twitter2017: [69.69, 67.19]
    - name: FITE
      model: fite
      train.shuffle: false
      published:
        twitter2015: [78.49, 73.90]
        twitter2017: [70.90, 68.70]
    - name: FITE-DE
      model: fite-de
      train.shuffle: false
      published:
        twitter2015: [78.64, 74.30]
        twitter2017: [72.98, 71.97]
    - name: InstructBLIP
      model: instructblip
      published:
        twitter2015: [57.57, 59.63]
        twitter2017: [60.37, 35.96]
    - name: A2II
      model: a2ii
      baseline: FITE-DE
      published:
        twitter2015: [79.46, 75.16]
        twitter2017: [74.39, 72.35]
