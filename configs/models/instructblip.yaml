title: InstructBLIP
architecture: instructblip
revision: 2
tasks: [masc]
needs: [patches]
networks: {instructblip: []}
options: {instructblip: Salesforce/instructblip-flan-t5-xl, max_pieces: 150}
positive_options: [max_pieces]
train: {epochs: 0}
skip: {quick: InstructBLIP has no small version}
notes:
  - text: The paper gives no checkpoint or prompt, so this is Flan-T5-XL under A²II's image-using instruction
gflop: 300
megabytes: 12200
