# A development study for `auto`, whose design was chosen with these targets' labels.
# Corrupted CIFAR-10, on the backbone of cifar10c-cpu.
#   shiftcal run config/studies/dev-cifar-several-sources.yaml [--data FOLDER]
notes: >-
  A development study: auto was designed with these targets' labels. ResNet-20 for 6 epochs. One seed, and 2,000 test
  images of each domain. CaliGen has ρ = 0.2 and at most 200 epochs. ECL learns from the held-out source alone, for 30
  epochs. The committed results are from a JPEG copy of CIFAR-10.

data:
  dataset: cifar10c
  image_size: 32
  most_images: {clean: 2000, "*-[1-5]": 2000}

protocol:
  - name: generalization
    combinations:
      - source: &source [train-clean, train-gaussian_noise, train-brightness, train-pixelate, train-gaussian_blur]
        calibration: [train-fog, train-contrast, train-elastic_transform, train-saturate]
        target: &targets [clean, "*-[135]"]
  - {name: adaptation, combinations: [{source: *source, target: *targets}]}

target_groups: {clean: clean, level 1: "*-1", level 3: "*-3", level 5: "*-5"}

backbones:
  - {label: ResNet-20, architecture: resnet20, epochs: 6, batch_size: 64, learning_rate: 3e-3, schedule: cosine,
     head_l2: 1e-4}

methods:
  - uncalibrated
  - ts_source
  - {method: ts, protocol: generalization}
  - {method: isotonic, protocol: generalization}
  - {method: md_ts, protocol: generalization}
  - {method: cluster_nn, protocol: generalization}
  - {method: cluster_ensemble, protocol: generalization}
  - {method: caligen, settings: &caligen {rho: 0.2, max_epochs: 200}}
  - {method: caligen_ensemble, settings: *caligen}
  - utdc
  - cot
  - pseudocal
  - {method: ecl_post_hoc, roles: {train: null}}
  - {method: ecl_top_label, roles: {train: null}, settings: {epochs: 30}}
  - {method: ecl_post_hoc, label: post-hoc ECL on the discriminant, roles: {train: null},
     settings: {posterior: discriminant}}
  - {method: ecl_top_label, label: top-label ECL on the discriminant, roles: {train: null},
     settings: {posterior: discriminant, epochs: 30}}
  - auto
  - ts_oracle

evaluation:
  metrics: [ece, brier, error]

tables:
  - {name: ece, metric: ece, over: full}
  - {name: brier, metric: brier, over: full}
  - {name: error, metric: error, over: full}
