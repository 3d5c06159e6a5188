# A development study for `auto`, whose design was chosen with these targets' labels.
# Corrupted CIFAR-10, on a pretrained network that is seldom wrong on the source.
#   shiftcal run config/studies/dev-cifar-wide.yaml [--data FOLDER]
notes: >-
  A development study: auto was designed with these targets' labels. ResNet-18 at 64 px, fine-tuned for 2 epochs on
  6,600 images. One seed, and 1,500 test images of each domain. CaliGen has ρ = 0.2 and at most 200 epochs. ECL learns
  from the held-out source alone, for 30 epochs. The committed results are from a JPEG copy of CIFAR-10.

data:
  dataset: cifar10c
  image_size: 64
  most_images: {clean: 1500, "*-[1-5]": 1500, train-clean: 5000}

protocol:
  - name: generalization
    combinations:
      - source: &source [train-clean, train-gaussian_noise, train-brightness, train-pixelate, train-gaussian_blur]
        calibration: [train-fog, train-contrast, train-elastic_transform, train-saturate]
        target: &targets [clean, "*-[13]"]
  - {name: adaptation, combinations: [{source: *source, target: *targets}]}

target_groups: {clean: clean, level 1: "*-1", level 3: "*-3"}

backbones:
  - {label: ResNet-18, architecture: resnet18.a1_in1k, pretrained: true, epochs: 2, batch_size: 32, schedule: cosine}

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
