# CaliGen's ρ figure on DomainNet: Figure 2b. It shares domainnet's backbones.
#   shiftcal run config/studies/domainnet-rho.yaml
data: {dataset: domainnet, image_size: 224}
split: {small: 0.1}
protocol: {name: generalization, sources: 2}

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
  - {method: caligen, label: CaliGen, settings: {hidden: [1024, 512]}} # With its search, for the claim about ρ = 0.
  - {method: caligen, label: ρ = 0, settings: {rho: 0, hidden: [1024, 512]}}
  - {method: caligen, label: ρ = 0.1, settings: {rho: 0.1, hidden: [1024, 512]}}
  - {method: caligen, label: ρ = 0.2, settings: {rho: 0.2, hidden: [1024, 512]}}
  - {method: caligen, label: ρ = 0.3, settings: {rho: 0.3, hidden: [1024, 512]}}
  - {method: caligen, label: ρ = 0.4, settings: {rho: 0.4, hidden: [1024, 512]}}
  - {method: caligen, label: ρ = 0.5, settings: {rho: 0.5, hidden: [1024, 512]}}
  - {method: caligen, label: ρ = 0.6, settings: {rho: 0.6, hidden: [1024, 512]}}
  - {method: caligen, label: ρ = 0.7, settings: {rho: 0.7, hidden: [1024, 512]}}
  - {method: caligen, label: ρ = 0.8, settings: {rho: 0.8, hidden: [1024, 512]}}
  - {method: caligen, label: ρ = 0.9, settings: {rho: 0.9, hidden: [1024, 512]}}
  - {method: caligen, label: ρ = 1, settings: {rho: 1, hidden: [1024, 512]}}

tables:
  - {name: rho-ece, metric: ece}
  - {name: rho-error, metric: error}

figures:
  - {name: rho, kind: sweep, setting: rho, where: {label: "ρ = *"}}
