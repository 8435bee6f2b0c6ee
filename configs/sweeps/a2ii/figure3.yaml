grid: {seed: [1, 2, 3, 4, 5]}
table:
  from_paper: true
  title: "A²II Figure 3: with and without instructions"
  plot: bars
  protocol: {train.turns: epochs}
  columns:
    masc: [accuracy, macro_f1]
  rows:
    - name: Without instruction
      model: a2ii
      instruction: false
    - name: With instruction
      model: a2ii
      baseline: Without instruction
