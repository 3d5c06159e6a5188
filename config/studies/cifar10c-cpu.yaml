# CaliGen on all 76 domains of CIFAR-10-C, sized for two CPU cores.
#   shiftcal run config/studies/cifar10c-cpu.yaml [--data FOLDER]
notes: >-
  Reduced settings: ResNet-20 from random weights for 6 epochs (cosine from 0.003, batch 64), where the paper
  fine-tunes ResNet-101 for up to 350. Each domain is scored on the same 2,000 of the 10,000 test images. One seed.
  The committed results are from a JPEG copy of CIFAR-10.

data:
  dataset: cifar10c
  image_size: 32
  most_images: {clean: 2000, "*-[1-5]": 2000}

protocol:
  name: generalization
  combinations:
    - source: [train-clean, train-gaussian_noise, train-brightness, train-pixelate, train-gaussian_blur]
      calibration: [train-fog, train-contrast, train-elastic_transform, train-saturate]
      target: [clean, "*-[1-5]"]

backbones:
  - label: ResNet-20
    architecture: resnet20
    epochs: 6
    batch_size: 64
    learning_rate: 3e-3
    schedule: cosine
    head_l2: 1e-4

methods:
  - {method: uncalibrated, label: Uncalibrated}
  - {method: ts_source, label: TS Source}
  - {method: ts_oracle, label: TS Oracle}
  - {method: top_label_histogram, label: HB-TL}
  - {method: ts, label: TS}
  - {method: cpcs, label: CPCS, roles: {target: calibration}}
  - {method: transcal, label: TransCal, roles: {target: calibration}}
  - {method: cluster_nn, label: Cluster NN, settings: {clusters: 9}}
  - {method: cluster_lr, label: Cluster LR, settings: {clusters: 9}}
  - {method: cluster_ensemble, label: Cluster Ensemble, settings: {clusters: 9}}
  - {method: caligen, label: CaliGen}
  - {method: caligen_ts, label: CaliGen TS}
  - {method: caligen_ensemble, label: CaliGen Ensemble}
  # The supplement's variant: the source's small part does not join the calibration domains.
  - {method: top_label_histogram, label: HB-TL without source, roles: {source: null}}
  - {method: ts, label: TS without source, roles: {source: null}}
  - {method: cluster_nn, label: Cluster NN without source, roles: {source: null}, settings: {clusters: 9}}
  - {method: cluster_lr, label: Cluster LR without source, roles: {source: null}, settings: {clusters: 9}}
  - {method: cluster_ensemble, label: Cluster Ensemble without source, roles: {source: null}, settings: {clusters: 9}}
  - {method: caligen, label: CaliGen without source, roles: {source: null}}
  - {method: caligen_ts, label: CaliGen TS without source, roles: {source: null}}
  - {method: caligen_ensemble, label: CaliGen Ensemble without source, roles: {source: null}}
  - auto # Not in the paper.

evaluation:
  metrics: [ece, error, nll, brier, noise_floor]

target_groups:
  source: [clean, gaussian_noise-1, brightness-1, pixelate-1, gaussian_blur-1]
  calibration: [fog-1, contrast-1, elastic_transform-1, saturate-1]
  target level 1: [shot_noise-1, impulse_noise-1, defocus_blur-1, glass_blur-1, zoom_blur-1, jpeg_compression-1,
    speckle_noise-1]
  all level 2: "*-2"
  all level 3: "*-3"
  all level 4: "*-4"
  all level 5: "*-5"

tables:
  - {name: ece, metric: ece}
  - {name: ece-full, metric: ece, over: full}
  - {name: error, metric: error}
  - {name: improvement-ratio, metric: improvement_ratio}
  - {name: chosen-rho, metric: diagnostics.rho, columns: backbone, where: {label: CaliGen}}

published: {paper: caligen, dataset: CIFAR-10-C, same_settings: false, networks: {ResNet-20: ResNet-101}}
