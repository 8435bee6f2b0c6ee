grid: {seed: [1, 2, 3, 4, 5]}
table:
  from_paper: true
  title: "A²II Figure 2: own and swapped images"
  plot: bars
  # The released face text names its own post's aspects and cannot be swapped, so both of FITE's bars compute theirs.
  protocol: {train.turns: epochs, features.faces: computed}
  columns:
    masc: [macro_f1, related_share]
  rows:
    - name: CapBERT
      model: capbert
      train.shuffle: false  # as in the authors' code
    - name: CapBERT (swapped)
      model: capbert
      train.shuffle: false
      data.swapped: 1
      baseline: CapBERT
    - name: FITE
      model: fite
      train.shuffle: false
    - name: FITE (swapped)
      model: fite
      train.shuffle: false
      data.swapped: 1
      baseline: FITE
    - name: A2II
      model: a2ii
    - name: A2II (swapped)
      model: a2ii
      data.swapped: 1
      baseline: A2II
