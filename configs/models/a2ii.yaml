title: A²II
architecture: a2ii
supports: [class_weights]
tasks: [masc]
needs: [patches]
networks: {t5: [], qformer: [qformer., query_tokens]}
options:
  t5: google/flan-t5-base
  qformer: Salesforce/instructblip-flan-t5-xl
  max_pieces: 150
  queries: 32
  tune_words: true
  query: aspect
  fusion: pretrained
  selector: learned
  instruction: true
positive_options: [max_pieces, queries]
choices:
  query: [aspect, post]
  fusion: [pretrained, fresh]
  selector: [learned, frozen, none]
unused_when: {selector: {instruction: false}}
train: {lr: 5.0e-5, weight_decay: 0.01, batch_size: 8, epochs: 10}
quick:
  qformer: google/bert_uncased_L-2_H-128_A-2
  fusion: fresh
  queries: 4
  tune_words: false
  train.epochs: 1
notes:
  - text: A²II's paper gives no epochs, schedule or variant of InstructBLIP, so they are our choice
  - when: {selector: learned, instruction: true}
    text: The selector learns from both instructions' losses, whereas no gradient reaches the paper's
  - when: {qformer: google/bert_uncased_L-2_H-128_A-2}
    text: A small fresh Q-Former on DINOv2 stands in for InstructBLIP, so A²II and its ablation without fusion are one cell
gflop: 130
quick_share: 0.2
megabytes: 1740
