title: VLP-MABSA
architecture: vlp_mabsa
supports: [classes, class_weights]
revision: 2
tasks: [mate, masc, jmasa]
needs: [regions]
learns_overlaps: true
options: {bart: facebook/bart-base, layers: 6, tune_words: true, beams: 4, regions: 36, checkpoint: null}
positive_options: [layers, beams, regions]
files:
  checkpoint:
    need: "VLP-MABSA's checkpoint: linked from the README of github.com/NUSTM/VLP-MABSA. Key: checkpoint"
    stand_in: Starts from plain BART, without VLP-MABSA's pre-training
# The authors' rate for mate and masc. For jmasa they use 7e-5, and M2DF 5e-5 throughout.
unused_when: {beams: {task: masc}}
train: {lr: 4.0e-5, eps: 1.0e-6, warmup: 0.1, clip_value: 5, batch_size: 16, epochs: 35, select_by: accuracy}
quick: {layers: 1, tune_words: false, regions: 8, train.lr: 2.0e-4, train.epochs: 3}
conventions: {macro_f1: harmonic_f1}
differences:
  - text: Dev is decoded greedily, whereas the authors' code uses its beam of 4 there too
  - text: A pointer into a word counts as that word, whereas the authors' scorer counts it as wrong
  - text: The decoder is fed the polarity that it predicted, whereas M2DF's code shifts that index by one
gflop: 22
quick_share: 0.3
megabytes: 570
