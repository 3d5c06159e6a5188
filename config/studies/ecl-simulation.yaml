# The ECL paper's simulation, at its full size.
#   shiftcal run config/studies/ecl-simulation.yaml
notes: >-
  The paper's 400 points in each domain train or adapt. A further 400 of each are held out, and the target's are
  scored. Seeds change the training, not the points.

data: {dataset: simulation}
protocol:
  name: adaptation
  combinations:
    - {source: normal_source, target: normal_target}
    - {source: uniform_source, target: uniform_target}
seeds: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]

backbones:
  - {label: MLP, architecture: mlp, epochs: 200, batch_size: 400, learning_rate: 1e-2} # As in the authors' notebook.

methods:
  - {method: uncalibrated, label: Uncal}
  - {method: soft_ece, label: Soft-ECE}
  - {method: ts_source, label: TS}
  - {method: pseudocal, label: PseudoCal}
  # The last layer alone, kept at the last epoch: the notebook's way.
  - {method: ecl_top_label, label: ECL top-label, settings: {keep: last}}
  - {method: ecl_class_wise, label: ECL class-wise, settings: {keep: last}}
  - {method: ecl_canonical, label: ECL canonical, settings: {keep: last}}
  - {method: ecl_top_label, label: ECL direct, settings: {keep: last, form: direct}}
  - {method: ecl_end_to_end, label: end-to-end top-label}
  - {method: ecl_end_to_end, label: end-to-end class-wise, settings: {paradigm: class_wise}}
  - {method: ecl_end_to_end, label: end-to-end canonical, settings: {paradigm: canonical}}
  - {method: soft_ece_oracle, label: Oracle}

evaluation:
  metrics: [ece, class_wise_ece, canonical_ece, error, brier, noise_floor]

tables:
  - {name: ece, metric: ece, over: full}
  - {name: class-wise-ece, metric: class_wise_ece, over: full}
  - {name: canonical-ece, metric: canonical_ece, over: full}
  - {name: error, metric: error, over: full}
  - {name: noise-floor, metric: noise_floor, over: full}

figures:
  - {name: top-label, kind: reliability, where: {label: [Uncal, TS, Soft-ECE, ECL top-label]}}
  - {name: class-wise, kind: class_wise, where: {label: [Uncal, TS, Soft-ECE, ECL class-wise]}}
  - {name: simplex, kind: simplex, where: {label: [Uncal, TS, Soft-ECE, ECL canonical]}}
