# ECL on PACS: the PACS rows of the paper's Tables 4, 5 and 6. It does not say whether it pretrains; this study does.
#   shiftcal run config/studies/ecl-pacs.yaml
data: {dataset: pacs, image_size: 224}
protocol: adaptation
seeds: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]

backbones:
  - {label: ResNet50, architecture: resnet50.tv_in1k, pretrained: true, epochs: 100, batch_size: 100}
  - {label: DenseNet121, architecture: densenet121.tv_in1k, pretrained: true, epochs: 100, batch_size: 100}
  - {label: Wide-Res50, architecture: wide_resnet50_2.tv_in1k, pretrained: true, epochs: 100, batch_size: 100}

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

published: {paper: ecl, dataset: PACS, same_settings: true, targets: {art_painting: Art}}
