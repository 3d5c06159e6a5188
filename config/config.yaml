# The demo: both protocols, on handwritten digits that pip packages ship. docs/studies.md lists every key.
name: demo
notes: >-
  A demo at reduced settings, on stand-in data (LeNet-5 on 1,500 to 2,000 digits a domain; CaliGen with a small
  head, a rate of 0.003 and at most 25 epochs; ECL and FL+IW+Temp with 15 epochs). Not comparable with either paper.

data:
  dataset: pip-digits
  image_size: 28

protocol: [generalization, adaptation]

backbones:
  - architecture: lenet5
    epochs: 6
    batch_size: 64
    learning_rate: 2e-3

# Each method runs under every protocol that can meet its needs.
methods:
  - uncalibrated
  - ts_source
  - ts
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
  - &caligen
    method: caligen
    settings: {hidden: [128, 64], learning_rate: 3e-3, max_epochs: 25, patience: 5}
    own_job: false
  - {<<: *caligen, method: caligen_ts}
  - {<<: *caligen, method: caligen_ensemble}
  - weighted_ts
  - cpcs
  - transcal
  - {method: fl_iw_temp, settings: {epochs: 15}}
  - pseudocal
  - atc
  - utdc
  - cot
  - {method: ecl_top_label, settings: {epochs: 15}}
  - {method: ecl_class_wise, settings: {epochs: 15}}
  - {method: ecl_canonical, settings: {epochs: 15}}
  - ecl_post_hoc
  - auto
  - soft_ece_oracle
  - ts_oracle

tables:
  - {name: ece-full, metric: ece, over: full}
  - {name: ece, metric: ece}
  - {name: error, metric: error, over: full}
  - {name: brier, metric: brier, over: full}
