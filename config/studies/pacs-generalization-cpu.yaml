# CaliGen's protocol on PACS, sized for two CPU cores. PACS is by Li, Yang, Song and Hospedales (2017).
#   shiftcal run config/studies/pacs-generalization-cpu.yaml [--data FOLDER]
notes: >-
  Reduced settings: ResNet-18 at 112 px, fine-tuned for 4 epochs, one seed. CaliGen has the paper's settings, but its
  search for ρ stops at 100 epochs, not 600, and the heads at a fixed ρ stop at 200. The committed results are from a
  128 px copy of PACS. The CaliGen paper did not use PACS.

data:
  dataset: pacs
  image_size: 112

protocol: generalization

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
  - ts
  - vector_scaling
  - dirichlet
  - histogram
  - isotonic
  - beta
  - top_label_histogram
  - multi_domain_isotonic
  - {method: cpcs, roles: {target: calibration}} # As the CaliGen paper runs these two.
  - {method: transcal, roles: {target: calibration}}
  - md_ts
  - cluster_nn
  - cluster_lr
  - cluster_ensemble
  - {method: caligen, settings: &caligen {search_epochs: 100}}
  - {method: caligen_ts, settings: *caligen}
  - {method: caligen_ensemble, settings: *caligen}
  - auto
  - ts_oracle
  - {method: caligen, label: unmodified head, settings: {<<: *caligen, hidden: [], dropout: 0}}
  - {method: caligen, label: ρ = 0, settings: {rho: 0, max_epochs: 200}}
  - {method: caligen, label: ρ = 0.2, settings: {rho: 0.2, max_epochs: 200}}
  - {method: caligen, label: ρ = 0.4, settings: {rho: 0.4, max_epochs: 200}}
  - {method: caligen, label: ρ = 0.6, settings: {rho: 0.6, max_epochs: 200}}
  - {method: caligen, label: ρ = 0.8, settings: {rho: 0.8, max_epochs: 200}}
  - {method: caligen, label: ρ = 1, settings: {rho: 1, max_epochs: 200}}

evaluation:
  metrics: [ece, error, nll, brier, noise_floor]

tables:
  - {name: ece-full, metric: ece, over: full}
  - {name: ece, metric: ece}
  - {name: noise-floor, metric: noise_floor}
  - {name: improvement-ratio, metric: improvement_ratio}
  - {name: error, metric: error, over: full}
  - {name: nll, metric: nll, over: full}
  - {name: brier, metric: brier, over: full}
  - {name: ablations, metric: ece, over: full, where: {label: [ρ = 0, ρ = 0.2, unmodified head, caligen]}}
  - {name: chosen-rho, metric: diagnostics.rho, rows: source, where: {label: caligen}}

figures:
  - {name: rho, kind: sweep, setting: rho, where: {label: "ρ = *"}}
