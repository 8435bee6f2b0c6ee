# What each paper claims, as gains that should be positive. The report pools each claim into one test.
# Without `row`, a claim compares every row of its tables with that row's baseline.
- paper: M2DF
  claim: Its curriculum helps
  gain: each model with M2DF, less the same model without
  tables: [m2df/table3, m2df/table4, m2df/table5]
- paper: M2DF
  claim: Choosing the curriculum dynamically beats the other five ways
  gain: the dynamic choice, less each of the others
  tables: [m2df/table6]
  row: (c) dynamic
  against: [(a) coarse, (b) fine, (d) merge, (e) random, (f) sequential]
- paper: M2DF
  claim: The gain grows with the noise
  gain: M2DF's gain on the noisiest third of the test posts, less its gain on the cleanest
  tables: [m2df/table7]
  levels: [3, 1]
- paper: A²II
  claim: It beats its baselines
  gain: A²II, less each of the five baselines with the best published macro-F1
  tables: [a2ii/table2]
  row: A2II
  against: [CapBERT, CapBERT-DE, VLP-MABSA, FITE, FITE-DE]
- paper: A²II
  claim: Each of its parts helps
  gain: A²II, less each of the three ablations
  tables: [a2ii/table3]
  row: A2II
  against: [w/o Aspect, w/o Fusion, w/o Selector]
- paper: A²II
  claim: It loses least when images are swapped
  gain: what CapBERT and FITE lose, less what A²II loses
  tables: [a2ii/figure2]
  row: A2II (swapped)
  against: [CapBERT (swapped), FITE (swapped)]
  compares: changes
