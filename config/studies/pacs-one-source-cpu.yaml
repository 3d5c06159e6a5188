# Adaptation on PACS from one source domain, on the backbones of pacs-generalization-cpu: after that, it trains nothing.
#   shiftcal run config/studies/pacs-one-source-cpu.yaml [--data FOLDER]
notes: >-
  Reduced settings: ResNet-18 at 112 px, fine-tuned for 4 epochs, one seed. One source domain, where the ECL paper
  merges three, and ECL retrains the last layer only. Not comparable with that paper's tables.
  The committed results are from a 128 px copy of PACS.

data:
  dataset: pacs
  image_size: 112

protocol: {name: adaptation, sources: 1}

backbones:
  - label: ResNet-18
    architecture: resnet18.a1_in1k
    pretrained: true
    epochs: 4
    batch_size: 32
    learning_rate: 1e-3
    schedule: cosine
    flip: true

methods:
  - uncalibrated
  - ts_source
  - weighted_ts
  - cpcs
  - transcal
  - fl_iw_temp
  - pseudocal
  - atc
  - utdc
  - cot
  - ecl_top_label
  - ecl_class_wise
  - ecl_canonical
  - ecl_post_hoc
  - soft_ece_oracle
  - auto
  - ts_oracle

evaluation:
  metrics: [ece, class_wise_ece, canonical_ece, error, nll, brier, noise_floor]

tables:
  - {name: ece-full, metric: ece, over: full}
  - {name: class-wise-ece, metric: class_wise_ece, over: full}
  - {name: canonical-ece, metric: canonical_ece, over: full}
  - {name: accuracy-change, metric: accuracy_change, over: full}
  - {name: brier, metric: brier, over: full}
