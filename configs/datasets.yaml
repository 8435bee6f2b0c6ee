# Public sources, as OWNER/REPOSITORY/COMMIT/PATH on GitHub. The image directories are third-party mirrors.
twitter2015:
  aspects: {train: [368, 1883, 928], dev: [149, 670, 303], test: [113, 607, 317]}  # negative, neutral, positive
  digests:  # of the content of the files below, by which a copy in any form is recognised
    train: "e4396fd9067c05baed309879"
    dev: "13b9c1b6c295e297f3b44265"
    test: "47de05d7393d83dd096ec655"
    dev_few1: "537c4fbb2f6ce1a15c6b7286"
    dev_few2: "cc7d4808dc1f3de715e4c1f8"
    train_few1: "c0afc1551ec392d98654d94c"
    train_few2: "8f1a7ae3088c69285e5499b6"
    captions: "199ecd54e1199add942e0a63"
    faces: "57f4212eb88893cb05c6b0a3"
    noise.coarse: "7d0fe03b656bb7f1099be21f"
    noise.fine: "90ec2df9d9197e15d9f64a4d"
  description_digests: {blip2.txt: "d3f7b94105a0ff31f22c0781", descriptions.jsonl: "4e5eb2194cfd1ad3da5a7ee7"}
  images: jinlanfu/NERmultimodal/6de7e3fbfde4f76d4ca8d35ba4bf6d12a8d61d1c/data/ner_img
  image_digests:
    train: "06e30ea6453dd0383fa960ca"
    dev: "01f3a8fb3c1501d57760abb5"
    test: "84bab08c74d5b56fb58b4d80"
  files:
    train.tsv:
      source: jefferyYu/TomBERT/31bc79fb9a913a2480d5a56ffe5009d986d6eb2a/absa_data/twitter2015/train.tsv
      sha256: ae0877588f155de80fc8858513e881562795fe644b59c808d31af3ded06f31fd
    dev.tsv:
      source: jefferyYu/TomBERT/31bc79fb9a913a2480d5a56ffe5009d986d6eb2a/absa_data/twitter2015/dev.tsv
      sha256: cb0321455406ff7d41e191724d8f8b5507695fc6b9e35e117ab006f962a2aebe
    test.tsv:
      source: jefferyYu/TomBERT/31bc79fb9a913a2480d5a56ffe5009d986d6eb2a/absa_data/twitter2015/test.tsv
      sha256: 60ffbf389c6adf12425af5199821890b17a15e4544a8557a6f5f34051ec62f2a
    noise_coarse.json:
      source: grandchicken/M2DF/51ee0390f84c1575136fb586026b8f97a36dc28d/src/data/jsons/amended_similarity_by_whole2015.json
      sha256: 1fd07649de8ed1932bc109e7d6c0792889c24d08fe599c747dedc0d8c304d7ce
    noise_fine.json:
      source: grandchicken/M2DF/51ee0390f84c1575136fb586026b8f97a36dc28d/src/data/jsons/amended_similarity_by_region2015.json
      sha256: 30a0c879d2992c694092734e82c7fdc30fbbd302e3ddb8dec41417e85599d9ed
    captions.json:
      source: codezakh/exploiting-BERT-thru-translation/800de54e2889f40c26a76fddc313d036c048bd45/captions/twitter2015_images.json
      sha256: 3a72122ed5fe95b1f7fd498c89f717bd84086eddaa5e7e3858211e67560f4470
    blip2.txt:
      source: JinYuanLi0012/PGIM/a13b27590742893347d09b95c9a2c137c580d38b/data/ImageCaption/BLIP2_15.txt
      sha256: 57646c1fd7cf120a5bb6948db56757e35536eed53660f6e0129817cacee492ec
    descriptions.jsonl:
      source: ZhixinHan/DEQA/354810a34c178dda1f39dd765ca8272c3e893b65/DEQA/datasets/release/twitter2015/description_roberta.jsonl
      sha256: 520a17259a81676036a137d848959e5b12781c541a7598d5a14c4d3e2a116303
    faces.json:
      source: yhit98/FITE/86a53c185881669c4d12f1734b4d41c1a38e2ccc/face_descriptions/twitter15_face_description_clip16.json
      sha256: d787c0577a3134d7f667687843a65f86ef583c4ec9f65029773ef91d35d72c4b
    fewshot/dev_few1.tsv:
      source: yynj98/UP-MPF/1bed1bbd5f024f701c0b7637e24ba6b5e0e825f1/datasets/t2015/dev_few1.tsv
      sha256: c08baad30310f477b35a78df5b64287c1ef7105af3595519736c93936999d2d3
    fewshot/dev_few2.tsv:
      source: yynj98/UP-MPF/1bed1bbd5f024f701c0b7637e24ba6b5e0e825f1/datasets/t2015/dev_few2.tsv
      sha256: 9ffa6fe2896a7644864635eec7f1994f610696a1b101151922d3c2c287bc65d4
    fewshot/train_few1.tsv:
      source: yynj98/UP-MPF/1bed1bbd5f024f701c0b7637e24ba6b5e0e825f1/datasets/t2015/train_few1.tsv
      sha256: d40221bd4774456000452dfae3ac9f8462c1d32cd4abb96b70795b1a241825e0
    fewshot/train_few2.tsv:
      source: yynj98/UP-MPF/1bed1bbd5f024f701c0b7637e24ba6b5e0e825f1/datasets/t2015/train_few2.tsv
      sha256: f899daaef18896ab4dfce0891335339220b5764de6d44487610e2b7cba8e1814
twitter2017:
  aspects: {train: [416, 1638, 1508], dev: [144, 517, 515], test: [168, 573, 493]}  # negative, neutral, positive
  digests:  # of the content of the files below, by which a copy in any form is recognised
    train: "9b029c7e38a4401d019e3f95"
    dev: "362b061322aefa511c65b73f"
    test: "5f660845152eb725a4130a21"
    dev_few1: "2b34f99f903340cb239754df"
    dev_few2: "53ee0f66c6e22389b0dbd70e"
    train_few1: "c142d65571a4ad99fcd82e96"
    train_few2: "64eee70250d274d344ae8f4f"
    captions: "ff79881e574b834502d1706b"
    faces: "20081f2829185f2113a19b77"
    noise.coarse: "546cc619ac988b9c8b3b2ff3"
    noise.fine: "d98dd352b7f11843fdf354be"
  description_digests: {blip2.txt: "0a0bcfbbba34b6af72657b6f", descriptions.jsonl: "9fda24cc33df75ab734ba203"}
  images: CopotronicRifat/TwitterDataMABSA/7bac3a58e5d411baa86cd89b1390a063f82ffb98/twitter2017_images
  image_digests:
    train: "f961f2b0e331d03a319fb302"
    dev: "a5dc438aadde6cc1b5ec5bfb"
    test: "6106f2b3c239d8ebc2ea255d"
  files:
    train.tsv:
      source: jefferyYu/TomBERT/31bc79fb9a913a2480d5a56ffe5009d986d6eb2a/absa_data/twitter/train.tsv
      sha256: 27e16edea003f117d26074c83c7128c659d126c5f5821fa0140ba8f24ddfff09
    dev.tsv:
      source: jefferyYu/TomBERT/31bc79fb9a913a2480d5a56ffe5009d986d6eb2a/absa_data/twitter/dev.tsv
      sha256: ff2120a17c29dd95cf53a325341ea852738fbb9dd934de1fcd060666ae1452e5
    test.tsv:
      source: jefferyYu/TomBERT/31bc79fb9a913a2480d5a56ffe5009d986d6eb2a/absa_data/twitter/test.tsv
      sha256: aec7b69e5ac43b7d7bfa9e4804aa5b99cb4d43d3ebc92f3fdc77450129fbbfed
    noise_coarse.json:
      source: grandchicken/M2DF/51ee0390f84c1575136fb586026b8f97a36dc28d/src/data/jsons/amended_similarity_by_whole2017.json
      sha256: 80c30a7f16f649178958f67270c06037fcc00c8724dd0803b94e68cbc125cec7
    noise_fine.json:
      source: grandchicken/M2DF/51ee0390f84c1575136fb586026b8f97a36dc28d/src/data/jsons/amended_similarity_by_region2017.json
      sha256: 06d88491e6eb015cfde678561517fadac9811b0a689c08d69737816560808234
    captions.json:
      source: codezakh/exploiting-BERT-thru-translation/800de54e2889f40c26a76fddc313d036c048bd45/captions/twitter2017_images.json
      sha256: 4ef6008ce045dc59b5de449e96f0f444f6007af513c772e9b5e1addbb4761815
    blip2.txt:
      source: JinYuanLi0012/PGIM/a13b27590742893347d09b95c9a2c137c580d38b/data/ImageCaption/BLIP2_17.txt
      sha256: 6ac8231876221740faec3e9d10b78501d678f9f1379e893bbd3c68f885241919
    descriptions.jsonl:
      source: ZhixinHan/DEQA/354810a34c178dda1f39dd765ca8272c3e893b65/DEQA/datasets/release/twitter2017/description_roberta.jsonl
      sha256: 596398c1ca0bd8a93d84853a581b5cae4ca925cfb55548496e4e339ece0df71c
    faces.json:
      source: yhit98/FITE/86a53c185881669c4d12f1734b4d41c1a38e2ccc/face_descriptions/twitter17_face_description_clip16.json
      sha256: 2134ab5c5db8be15dae01e3dc70836b88305d7f8d594e0fedd794a71f31087cf
    fewshot/dev_few1.tsv:
      source: yynj98/UP-MPF/1bed1bbd5f024f701c0b7637e24ba6b5e0e825f1/datasets/t2017/dev_few1.tsv
      sha256: 67ca187460091131f5ad8a7e3b8ec75e7b31a8d71f0480008856ac133c8de63c
    fewshot/dev_few2.tsv:
      source: yynj98/UP-MPF/1bed1bbd5f024f701c0b7637e24ba6b5e0e825f1/datasets/t2017/dev_few2.tsv
      sha256: 6d1b4a5e022383df7210461f825b23b5c139b6e5919f34f1746e2445dd46f807
    fewshot/train_few1.tsv:
      source: yynj98/UP-MPF/1bed1bbd5f024f701c0b7637e24ba6b5e0e825f1/datasets/t2017/train_few1.tsv
      sha256: 901adb35a4f498e4f59fb978d6fb50d5e4c763c6e61b5af8c8362c186c927aa8
    fewshot/train_few2.tsv:
      source: yynj98/UP-MPF/1bed1bbd5f024f701c0b7637e24ba6b5e0e825f1/datasets/t2017/train_few2.tsv
      sha256: 1fde8d6235ae480be7bd2ccbbd117bf9735514635b4fc857bddc15520039dc5f
    itm_matching.pkl:
      source: NUSTM/ITM/01e298d8770d4ba4dc18b020896dcded23e4b91c/data/Image_Target_Matching/VG_train.pkl
      sha256: e4f3f29218b70bec6a5a8312769f12fc2323422f99185659cc4b42432912cb1b
