# The ECL paper's protocol on PACS, sized for two CPU cores: three domains merged as the source, the fourth as target.
#   shiftcal run config/studies/pacs-adaptation-cpu.yaml [--data FOLDER]
notes: >-
  Reduced settings: ResNet-18 at 112 px, fine-tuned for 2 epochs, one seed, where the ECL paper trains larger networks
  at 224 px for 100 epochs, ten times. ECL retrains the last layer only, and no training objective is run. The
  committed results are from a 128 px copy of PACS.

data:
  dataset: pacs
  image_size: 112

protocol: adaptation

backbones:
  - label: ResNet-18
    architecture: resnet18.a1_in1k
    pretrained: true
    epochs: 2
    batch_size: 32
    learning_rate: 1e-3
    schedule: cosine
    flip: true

methods:
  - uncalibrated
  - ts_source
  - vector_scaling
  - dirichlet
  - histogram
  - isotonic
  - beta
  - top_label_histogram
  - multi_domain_isotonic
  - md_ts
  - cluster_nn
  - cluster_lr
  - cluster_ensemble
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
  - {method: ecl_post_hoc, label: post-hoc ECL on the discriminant, roles: {train: null},
     settings: {posterior: discriminant}}
  - {method: ecl_top_label, label: top-label ECL on the discriminant, roles: {train: null},
     settings: {posterior: discriminant}}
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

published: {paper: ecl, dataset: PACS, same_settings: false, targets: {art_painting: Art}, networks: {ResNet-18: ResNet50}}
