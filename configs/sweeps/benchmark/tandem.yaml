# tandem and its options at full size. `mabsa data fetch` brings all that it reads, even with --no-images.
grid: {task: [jmasa], seed: [1, 2, 3]}
table:
  title: tandem and its options
  columns:
    jmasa: [dev_score, precision, recall, f1, accuracy, macro_f1]
  notes:
    - Acc and Macro-F1 are the classifier's scores on the gold aspects, as in masc.
  rows:
    - {name: tandem, model: tandem, question: false}
    - {name: "tandem, ensemble", ensemble: tandem}
    - {name: "tandem, question", model: tandem, question: true, baseline: tandem}
    - {name: "tandem, question, ensemble", ensemble: "tandem, question"}
    - &gpt4v
      name: "tandem, question, GPT-4V"
      model: tandem
      question: true
      datasets.twitter2015.descriptions: twitter2015/descriptions.jsonl
      datasets.twitter2017.descriptions: twitter2017/descriptions.jsonl
      baseline: "tandem, question"
    - {name: "tandem, question, GPT-4V, ensemble", ensemble: "tandem, question, GPT-4V"}
    - {<<: *gpt4v, name: "tandem, question, whole GPT-4V", description_pieces: 256, baseline: "tandem, question, GPT-4V"}
    - {name: "tandem, question, whole GPT-4V, ensemble", ensemble: "tandem, question, whole GPT-4V"}
    - {<<: *gpt4v, name: "tandem-large, question, GPT-4V", model: tandem-large, baseline: "tandem, question, GPT-4V"}
    - {name: "tandem-large, question, GPT-4V, ensemble", ensemble: "tandem-large, question, GPT-4V"}
