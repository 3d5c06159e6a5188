# CaliGen on Office-Home: the paper's Tables 2, 4 and 5, and the supplement's variants.
#   shiftcal run config/studies/office-home.yaml
data: {dataset: office-home, image_size: 224}
protocol: generalization

backbones:
  - label: ResNet-101
    architecture: resnet101.tv_in1k
    pretrained: true
    normalise: false
    epochs: 350
    patience: 100
    batch_size: 128
    learning_rate: 1e-3
    head_l2: 1e-4
  - label: EfficientNetV2-B0
    architecture: tf_efficientnetv2_b0.in1k
    pretrained: true
    epochs: 350
    patience: 100
    batch_size: 128
    learning_rate: 1e-3
    head_l2: 1e-4

methods:
  - {method: uncalibrated, label: Uncalibrated}
  - {method: ts_source, label: TS Source}
  - {method: ts_oracle, label: TS Oracle}
  - {method: top_label_histogram, label: HB-TL}
  - {method: ts, label: TS}
  - {method: cpcs, label: CPCS, roles: {target: calibration}}
  - {method: transcal, label: TransCal, roles: {target: calibration}}
  - {method: cluster_nn, label: Cluster NN}
  - {method: cluster_lr, label: Cluster LR}
  - {method: cluster_ensemble, label: Cluster Ensemble}
  - {method: caligen, label: CaliGen}
  - {method: caligen_ts, label: CaliGen TS}
  - {method: caligen_ensemble, label: CaliGen Ensemble}
  # The supplement's variant: the source's small part does not join the calibration domains.
  - {method: top_label_histogram, label: HB-TL without source, roles: {source: null}}
  - {method: ts, label: TS without source, roles: {source: null}}
  - {method: cluster_nn, label: Cluster NN without source, roles: {source: null}}
  - {method: cluster_lr, label: Cluster LR without source, roles: {source: null}}
  - {method: cluster_ensemble, label: Cluster Ensemble without source, roles: {source: null}}
  - {method: caligen, label: CaliGen without source, roles: {source: null}}
  - {method: caligen_ts, label: CaliGen TS without source, roles: {source: null}}
  - {method: caligen_ensemble, label: CaliGen Ensemble without source, roles: {source: null}}

evaluation:
  metrics: [ece, error, mce, nll, brier, noise_floor]
  evaluated_on: [target, source]

tables:
  - {name: ece, metric: ece, where: {evaluated_on: target}}
  - {name: error, metric: error, where: {evaluated_on: target}}
  - {name: improvement-ratio, metric: improvement_ratio, columns: backbone, where: {evaluated_on: target}}
  - {name: ece-on-source, metric: ece, columns: source, where: {evaluated_on: source}}
  - {name: error-on-source, metric: error, columns: source, where: {evaluated_on: source}}
  - {name: chosen-rho, metric: diagnostics.rho, rows: source, where: {label: CaliGen, evaluated_on: target}}

published: {paper: caligen, dataset: Office-Home, same_settings: true}
