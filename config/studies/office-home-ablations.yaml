# CaliGen's ablations and its ρ figure on Office-Home: Table 6 and Figure 2a. It shares office-home's backbones.
#   shiftcal run config/studies/office-home-ablations.yaml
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

methods:
  - {method: caligen, label: CaliGen}
  - {method: caligen, label: unmodified head, settings: {hidden: [], dropout: 0}}
  - {method: caligen, label: ρ = 0, settings: {rho: 0}}
  - {method: caligen, label: ρ = 0.1, settings: {rho: 0.1}}
  - {method: caligen, label: ρ = 0.2, settings: {rho: 0.2}}
  - {method: caligen, label: ρ = 0.3, settings: {rho: 0.3}}
  - {method: caligen, label: ρ = 0.4, settings: {rho: 0.4}}
  - {method: caligen, label: ρ = 0.5, settings: {rho: 0.5}}
  - {method: caligen, label: ρ = 0.6, settings: {rho: 0.6}}
  - {method: caligen, label: ρ = 0.7, settings: {rho: 0.7}}
  - {method: caligen, label: ρ = 0.8, settings: {rho: 0.8}}
  - {method: caligen, label: ρ = 0.9, settings: {rho: 0.9}}
  - {method: caligen, label: ρ = 1, settings: {rho: 1}}

tables:
  - {name: ablations, metric: ece, where: {label: [ρ = 0, unmodified head, CaliGen]}}
  - {name: rho-ece, metric: ece, where: {label: "ρ = *"}}
  - {name: rho-error, metric: error, where: {label: "ρ = *"}}

figures:
  - {name: rho, kind: sweep, setting: rho, where: {label: "ρ = *"}}

published: {paper: caligen, dataset: Office-Home, same_settings: true}
