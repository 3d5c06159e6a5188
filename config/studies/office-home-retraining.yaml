# The CaliGen paper's Table 7: a backbone that also trains on half of the calibration data, beside office-home's.
#   shiftcal run config/studies/office-home-retraining.yaml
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
  - label: ResNet-101 retrained on 3 domains
    architecture: resnet101.tv_in1k
    pretrained: true
    with_calibration: true
    normalise: false
    epochs: 350
    patience: 100
    batch_size: 128
    learning_rate: 1e-3
    head_l2: 1e-4

methods:
  - {method: uncalibrated, label: Uncalibrated}
  - {method: ts, label: TS}
  - {method: caligen, label: CaliGen}

tables:
  - {name: ece, metric: ece, rows: [backbone, label]}
  - {name: error, metric: error, rows: [backbone, label]}

published: {paper: caligen, dataset: Office-Home, same_settings: true}
