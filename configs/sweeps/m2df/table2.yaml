table:
  title: "M2DF Table 2: the datasets"
  statistics: true
  notes:
    - The paper swaps the neutral and negative columns of Twitter-2017. They are put right here.
    - The paper does not say how it counted words or aspects a post. Ours count each post once, in lower case.
  rows:
    - name: Train
      split: train
      published:
        twitter2015: [928, 1883, 368, 3179, 1.348, 9023, 16.72]
        twitter2017: [1508, 1638, 416, 3562, 1.410, 6027, 16.21]
    - name: Dev
      split: dev
      published:
        twitter2015: [303, 670, 149, 1122, 1.336, 4238, 16.74]
        twitter2017: [515, 517, 144, 1176, 1.439, 2922, 16.37]
    - name: Test
      split: test
      published:
        twitter2015: [317, 607, 113, 1037, 1.354, 3919, 17.05]
        twitter2017: [493, 573, 168, 1234, 1.450, 3013, 16.38]
