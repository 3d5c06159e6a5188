# ECL from ImageNet to ImageNet-Sketch: those rows of the paper's Tables 4, 5 and 6.
# It does not say whether it pretrains; this study does. ImageNet needs registration, and the run says what to put where.
#   shiftcal run config/studies/ecl-imagenet-sketch.yaml
data: {dataset: imagenet-sketch, image_size: 224}
protocol: {name: adaptation, targets: sketch}
seeds: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]

backbones:
  - {label: ResNet152, architecture: resnet152.tv_in1k, pretrained: true, epochs: 100, batch_size: 100}
  - {label: DenseNet161, architecture: densenet161.tv_in1k, pretrained: true, epochs: 100, batch_size: 100}
  - {label: ViT-L, architecture: vit_large_patch16_224.augreg_in21k_ft_in1k, pretrained: true, epochs: 100, batch_size: 100}

methods:
  - {method: uncalibrated, label: Uncal}
  - {method: soft_ece, label: Soft-ECE}
  - {method: dece, label: DECE}
  - {method: kde, label: KDE}
  - {method: ts_source, label: TS}
  - {method: transcal, label: TransCal}
  - {method: drl, label: DRL}
  - {method: pseudocal, label: PseudoCal}
  - {method: ecl_end_to_end, label: ECL top-label}
  - {method: ecl_end_to_end, label: ECL class-wise, settings: {paradigm: class_wise}}
  - {method: ecl_end_to_end, label: ECL canonical, settings: {paradigm: canonical}}
  - {method: soft_ece_oracle, label: Oracle}

evaluation:
  metrics: [ece, class_wise_ece, kde_ece, error, brier, noise_floor]

tables:
  - name: ece
    metric: ece
    over: full
    rows: [target, backbone]
    columns: label
    where: {label: [Uncal, Soft-ECE, DECE, KDE, TS, TransCal, DRL, PseudoCal, ECL top-label, Oracle]}
    accuracy_change_of: ECL top-label
  - name: class-wise-ece
    metric: class_wise_ece
    over: full
    rows: [target, backbone]
    columns: label
    where: {label: [Uncal, Soft-ECE, DECE, KDE, TS, TransCal, DRL, PseudoCal, ECL class-wise, Oracle]}
    accuracy_change_of: ECL class-wise
  - name: kde-ece
    metric: kde_ece
    over: full
    rows: [target, backbone]
    columns: label
    where: {label: [Uncal, Soft-ECE, DECE, KDE, TS, TransCal, DRL, PseudoCal, ECL canonical, Oracle]}
    accuracy_change_of: ECL canonical

published: {paper: ecl, dataset: ImageNet-Sketch, same_settings: true}
