# A development study for `auto`, whose design was chosen with these targets' labels.
# The digits, from one source.
#   shiftcal run config/studies/dev-digits-one-source.yaml --data FOLDER
notes: >-
  A development study: auto was designed with these targets' labels. LeNet-5 for 10 epochs, one seed, at most 5,000
  images in each part of a domain. svhn_crops is a stand-in, not SVHN. CaliGen has ρ = 0.2 and at most 200 epochs. ECL
  learns from the held-out source alone, for 30 epochs.

data:
  dataset: digits
  domains: [mnist, usps, svhn_crops]
  most_images: {"*": 5000}
  image_size: 28

protocol: [generalization, {name: adaptation, sources: 1}]

backbones:
  - {label: LeNet-5, architecture: lenet5, epochs: 10, batch_size: 100}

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
