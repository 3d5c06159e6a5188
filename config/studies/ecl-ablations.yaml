# The ECL paper's two ablations: the direct form against the mini-batch one, and γ. They run on every digit task.
#   shiftcal run config/studies/ecl-ablations.yaml
data: {dataset: digits, image_size: 28}
protocol: adaptation
seeds: [0, 1, 2, 3, 4]

backbones:
  - {label: LeNet-5, architecture: lenet5, epochs: 100, batch_size: 100}
  - {label: ResNet20, architecture: resnet20, epochs: 100, batch_size: 100}
  - {label: DenseNet40, architecture: densenet40, epochs: 100, batch_size: 100}

methods:
  - {method: uncalibrated, label: Uncal}
  - {method: ecl_end_to_end, label: mini-batch top-label, settings: {paradigm: top_label}}
  - {method: ecl_end_to_end, label: direct top-label, settings: {paradigm: top_label, form: direct}}
  - {method: ecl_end_to_end, label: mini-batch class-wise, settings: {paradigm: class_wise}}
  - {method: ecl_end_to_end, label: direct class-wise, settings: {paradigm: class_wise, form: direct}}
  - {method: ecl_end_to_end, label: mini-batch canonical, settings: {paradigm: canonical}}
  - {method: ecl_end_to_end, label: direct canonical, settings: {paradigm: canonical, form: direct}}
  - {method: ecl_end_to_end, label: γ = 0.5, settings: {gamma: 0.5}}
  - {method: ecl_end_to_end, label: γ = 0.8, settings: {gamma: 0.8}}
  - {method: ecl_end_to_end, label: γ = 1.0, settings: {gamma: 1.0}}
  - {method: ecl_end_to_end, label: γ = 1.2, settings: {gamma: 1.2}}
  - {method: ecl_end_to_end, label: γ = 1.5, settings: {gamma: 1.5}}

evaluation:
  metrics: [ece, class_wise_ece, kde_ece, error]

tables:
  - {name: form-ece, metric: ece, over: full, rows: [target, backbone], columns: label, where: {label: "* top-label"}}
  - {name: form-class-wise, metric: class_wise_ece, over: full, rows: [target, backbone], columns: label, where: {label: "*-wise"}}
  - {name: form-kde-ece, metric: kde_ece, over: full, rows: [target, backbone], columns: label, where: {label: "* canonical"}}
  - {name: gamma, metric: ece, over: full, rows: [target, backbone], columns: label, where: {label: "γ = *"}}
  - {name: gamma-error, metric: error, over: full, rows: [target, backbone], columns: label, where: {label: "γ = *"}}

figures:
  - {name: gamma, kind: sweep, setting: gamma, where: {label: "γ = *"}}
