# Does bfloat16 move ECE more than a change of seed does? The network is small, since a CPU without it emulates it.
#   shiftcal run config/studies/pacs-precision-cpu.yaml [--data FOLDER]
notes: >-
  Reduced settings: LeNet-5 from random weights at 32 px for 4 epochs, which is a weak model of PACS, and CaliGen
  at ρ = 0.5 for 60 epochs. The committed results are from a 128 px copy of PACS, on a CPU that emulates bfloat16.

data: {dataset: pacs, image_size: 32}
protocol:
  name: generalization
  combinations: # Each domain is the source once, and the next is the target.
    - {source: art_painting, calibration: [photo, sketch], target: cartoon}
    - {source: cartoon, calibration: [art_painting, sketch], target: photo}
    - {source: photo, calibration: [art_painting, cartoon], target: sketch}
    - {source: sketch, calibration: [cartoon, photo], target: art_painting}
seeds: [0, 1, 2]

backbones:
  - &small {label: float32, precision: float32, architecture: lenet5, epochs: 4, batch_size: 32}
  - {<<: *small, label: bfloat16, precision: bfloat16}

methods:
  - uncalibrated
  - ts
  - auto
  - {method: caligen, label: caligen in float32, settings: &caligen {rho: 0.5, max_epochs: 60, precision: float32}}
  - {method: caligen, label: caligen in bfloat16, settings: {<<: *caligen, precision: bfloat16}}

evaluation:
  metrics: [ece, error]

tables:
  - {name: ece, metric: ece, over: full, rows: [label, backbone], columns: seed}
