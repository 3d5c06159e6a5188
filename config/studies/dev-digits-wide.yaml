# A development study for `auto`, whose design was chosen with these targets' labels.
# The demo's four digit domains, from one source, on a pretrained network with more features than a domain has samples.
#   shiftcal run config/studies/dev-digits-wide.yaml
notes: >-
  A development study: auto was designed with these targets' labels. ResNet-18 at 32 px, fine-tuned for 2 epochs on
  the demo's stand-in digits, one seed. CaliGen has ρ = 0.2 and at most 200 epochs. ECL learns from the held-out
  source alone, for 30 epochs.

data: {dataset: pip-digits, image_size: 32}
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
