# ECL's digit tables, sized for two CPU cores.
#   shiftcal run config/studies/digits-adaptation-cpu.yaml --data FOLDER
notes: >-
  Reduced settings: LeNet-5 only, 10 epochs where the paper has 100, three seeds where it has ten, and at most 5,000
  images in each part of a domain. svhn_crops is a stand-in, 1,293 digits cut from 595 street photographs: its results
  are not SVHN's.

data:
  dataset: digits
  domains: [mnist, usps, svhn_crops] # With svhn in its place, nothing need be at hand.
  most_images: {"*": 5000}
  image_size: 28

protocol: adaptation
seeds: [0, 1, 2]

backbones:
  - {label: LeNet-5, architecture: lenet5, epochs: 10, batch_size: 100}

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
  # Not in the paper's tables.
  - {method: ecl_end_to_end, label: ECL direct, settings: {form: direct}}
  - {method: ecl_top_label, label: ECL last layer}
  - ecl_post_hoc
  - utdc
  - cot
  - auto
  - ts_oracle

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
  - {name: every-method, metric: ece, over: full}
  - {name: error, metric: error, over: full}

published: {paper: ecl, dataset: Digit, same_settings: false}
