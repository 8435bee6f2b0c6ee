table:
  title: "A²II Table 4: the few-shot datasets"
  statistics: true
  notes:
    - The few-shot rows are the first of two draws.
  rows:
    - name: Train
      split: train
      published:
        twitter2015: [null, null, null, 3179]
        twitter2017: [null, null, null, 3562]
    - name: Dev
      split: dev
      published:
        twitter2015: [null, null, null, 1122]
        twitter2017: [null, null, null, 1176]
    - name: Test
      split: test
      published:
        twitter2015: [null, null, null, 1037]
        twitter2017: [null, null, null, 1234]
    - name: Few-shot train
      split: train
      data.shots: 12
      published:
        twitter2015: [null, null, null, 36]
        twitter2017: [null, null, null, 36]
    - name: Few-shot dev
      split: dev
      data.shots: 12
      published:
        twitter2015: [null, null, null, 36]
        twitter2017: [null, null, null, 36]
    - name: Few-shot test
      split: test
      data.shots: 12
      published:
        twitter2015: [null, null, null, 1037]
        twitter2017: [null, null, null, 1234]
