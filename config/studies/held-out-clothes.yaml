# A test of `auto` on images, and changes to them, that took no part in its development.
#   python development/held_out.py clothes FASHION_MNIST data/clothes
#   shiftcal run config/studies/held-out-clothes.yaml
notes: >-
  Fashion-MNIST in four styles of our own, 2,500 images each. ResNet-18 at 32 px, fine-tuned for 2 epochs, one seed.
  CaliGen has ρ = 0.2 and at most 200 epochs. ECL learns from the held-out source alone, for 30 epochs.

data: {folder: data/clothes, image_size: 32}
protocol: [generalization, {name: adaptation, sources: 1}]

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
