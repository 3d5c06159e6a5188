# ECL on MNIST, USPS and SVHN: the digit rows of the paper's Tables 2, 5 and 6.
#   shiftcal run config/studies/ecl-digits.yaml
data: {dataset: digits, image_size: 28}
protocol: adaptation
seeds: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]

backbones:
  - {label: LeNet-5, architecture: lenet5, epochs: 100, batch_size: 100}
  - {label: ResNet20, architecture: resnet20, epochs: 100, batch_size: 100}
  - {label: DenseNet40, architecture: densenet40, epochs: 100, batch_size: 100}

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

published: {paper: ecl, dataset: Digit, same_settings: true}
