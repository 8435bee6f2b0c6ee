grid: {seed: [1, 2, 3, 4, 5]}
table:
  title: "M2DF Table 5: aspect sentiment classification"
  rates: {vlp-mabsa: 5.0e-5}  # Table 8
  protocol: {train.epochs: 50, train.select_by: f1}
  columns:
    masc: [accuracy, macro_f1]
  notes:
    - CapTrBERT is CapBERT, but CapBERT-DE on Twitter-2017, as in the published row.
  rows:
    - name: TomBERT
      model: tombert
      published:
        twitter2015: [77.2, 71.8]
        twitter2017: [70.5, 68.0]
    - name: TomBERT + M2DF
      model: tombert
      strategy: dynamic
      baseline: TomBERT
      published:
        twitter2015: [77.9 ± 0.11, 73.2 ± 0.11]
        twitter2017: [71.0 ± 0.14, 68.7 ± 0.20]
    - name: CapTrBERT
      model: capbert
      train.shuffle: false  # as in the authors' code
      only_on: {twitter2017: {model: capbert-de}}
      published:
        twitter2015: [78.0, 73.2]
        twitter2017: [72.3, 70.2]
    - name: CapTrBERT + M2DF
      model: capbert
      train.shuffle: false
      only_on: {twitter2017: {model: capbert-de}}
      strategy: dynamic
      baseline: CapTrBERT
      published:
        twitter2015: [78.4 ± 0.12, 74.0 ± 0.08]
        twitter2017: [73.0 ± 0.08, 71.3 ± 0.07]
    - name: FITE
      model: fite
      train.shuffle: false
      published:
        twitter2015: [78.5, 73.9]
        twitter2017: [70.9, 68.7]
    - name: FITE + M2DF
      model: fite
      train.shuffle: false
      strategy: dynamic
      baseline: FITE
      published:
        twitter2015: [78.9 ± 0.07, 74.2 ± 0.08]
        twitter2017: [71.5 ± 0.11, 69.4 ± 0.12]
    - name: ITM
      model: itm
      published:
        twitter2015: [78.3, 74.2]
        twitter2017: [72.6, 72.0]
    - name: ITM + M2DF
      model: itm
      strategy: dynamic
      relation: false
      baseline: ITM
      published:
        twitter2015: [78.9 ± 0.05, 75.0 ± 0.07]
        twitter2017: [73.2 ± 0.10, 73.0 ± 0.08]
    - name: JML
      model: jml
      published:
        twitter2015: [78.1, null]
        twitter2017: [72.7, null]
    - name: JML + M2DF
      model: jml
      strategy: dynamic
      relation: false
      baseline: JML
      published:
        twitter2015: [78.8 ± 0.15, null]
        twitter2017: [74.0 ± 0.12, null]
    - name: VLP-MABSA
      model: vlp-mabsa
      published:
        twitter2015: [77.2, 72.9]
        twitter2017: [73.2, 71.4]
    - name: VLP-MABSA + M2DF
      model: vlp-mabsa
      strategy: dynamic
      baseline: VLP-MABSA
      published:
        twitter2015: [78.9 ± 0.15, 74.8 ± 0.24]
        twitter2017: [74.3 ± 0.15, 73.0 ± 0.16]
