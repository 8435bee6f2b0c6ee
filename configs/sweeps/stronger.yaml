# Our own model beside the best published ones. `mabsa data fetch` brings all that it reads, even with --no-images.
datasets:
  twitter2015:
    path: twitter2015
    descriptions: twitter2015/descriptions.jsonl
    noise: {coarse: twitter2015/noise_coarse.json, fine: twitter2015/noise_fine.json}
  twitter2017:
    path: twitter2017
    descriptions: twitter2017/descriptions.jsonl
    noise: {coarse: twitter2017/noise_coarse.json, fine: twitter2017/noise_fine.json}
grid: {seed: [1, 2, 3, 4, 5]}
table:
  title: tandem, beside the best published results
  columns:
    masc: [accuracy, macro_f1]
    jmasa: [precision, recall, f1]
  notes:
    - The best published F1 is DEQA's.
  rows:
    - &roberta {name: "tandem, RoBERTa-base", model: tandem, encoder: FacebookAI/roberta-base}
    - {name: "tandem, RoBERTa-base, ensemble", ensemble: "tandem, RoBERTa-base"}
    - {<<: *roberta, name: "tandem, RoBERTa-base, M2DF", strategy: dynamic, baseline: "tandem, RoBERTa-base"}
    - {name: "tandem, RoBERTa-base, M2DF, ensemble", ensemble: "tandem, RoBERTa-base, M2DF"}
    - {<<: *roberta, name: "tandem, RoBERTa-base, no descriptions", descriptions: false, baseline: "tandem, RoBERTa-base"}
    - {name: "tandem, RoBERTa-base, no descriptions, ensemble", ensemble: "tandem, RoBERTa-base, no descriptions"}
    - {<<: *roberta, name: "tandem, RoBERTa-base, no descriptions, M2DF", descriptions: false, strategy: dynamic, baseline: "tandem, RoBERTa-base, no descriptions"}
    - {name: "tandem, RoBERTa-base, no descriptions, M2DF, ensemble", ensemble: "tandem, RoBERTa-base, no descriptions, M2DF"}
    - &deberta {name: "tandem, DeBERTa-v3-large", model: tandem, encoder: microsoft/deberta-v3-large, train.lr: 1.0e-5}
    - {name: "tandem, DeBERTa-v3-large, ensemble", ensemble: "tandem, DeBERTa-v3-large"}
    - {<<: *deberta, name: "tandem, DeBERTa-v3-large, M2DF", strategy: dynamic, baseline: "tandem, DeBERTa-v3-large"}
    - {name: "tandem, DeBERTa-v3-large, M2DF, ensemble", ensemble: "tandem, DeBERTa-v3-large, M2DF"}
    - {<<: *deberta, name: "tandem, DeBERTa-v3-large, no descriptions", descriptions: false, baseline: "tandem, DeBERTa-v3-large"}
    - {name: "tandem, DeBERTa-v3-large, no descriptions, ensemble", ensemble: "tandem, DeBERTa-v3-large, no descriptions"}
    - {<<: *deberta, name: "tandem, DeBERTa-v3-large, no descriptions, M2DF", descriptions: false, strategy: dynamic, baseline: "tandem, DeBERTa-v3-large, no descriptions"}
    - {name: "tandem, DeBERTa-v3-large, no descriptions, M2DF, ensemble", ensemble: "tandem, DeBERTa-v3-large, no descriptions, M2DF"}
    - name: VLP-MABSA + M2DF
      cited: true
      published:
        twitter2015: [78.9 ± 0.15, 74.8 ± 0.24, 67.0 ± 0.20, 68.3 ± 0.26, 67.6 ± 0.18]
        twitter2017: [74.3 ± 0.15, 73.0 ± 0.16, 67.9 ± 0.10, 68.8 ± 0.37, 68.3 ± 0.18]
    - name: A2II
      cited: true
      published:
        twitter2015: [79.46, 75.16]
        twitter2017: [74.39, 72.35]
    - name: Best published
      cited: true
      published:
        twitter2015: [82.1, null, null, null, 72.7]
        twitter2017: [null, null, null, null, 71.9]
