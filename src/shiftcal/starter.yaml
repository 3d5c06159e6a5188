# A shiftcal study. Check it with `shiftcal run --dry-run`, then run it with `shiftcal run`.
name: my-study # The results go to results/my-study.
# notes: Printed with every table. Say here what is reduced, or a stand-in.

data:
  # Give one of these three.
  folder: data/images # <domain>/<class>/<image>. A domain with no class folders is an unlabelled target.
  # csv: data/images.csv # The columns path, label and domain.
  # features: data/outputs # <domain>.npz from your own model. Add `trained_on: DOMAIN`, and remove backbones.
  image_size: 112
  # domains: [a, b, c] # By default, all that are found.
  # exclude: [a/cat/broken.jpg]

# adaptation: each domain in turn is the target, and its images are seen without labels. Needs 2 domains.
# generalization: the target is never seen, and the other domains calibrate. CaliGen needs this, and 3 domains.
protocol: adaptation

backbones:
  - architecture: resnet18.a1_in1k # Any timm model.
    pretrained: true # Or `checkpoint: model.pt`, for your own weights.
    frozen: true # Train the last layer alone: minutes on a CPU. Remove this line to fine-tune.
    epochs: 30
    learning_rate: 3e-3

seeds: [0]

# `shiftcal methods` lists them all. Each runs under every protocol that can meet its needs.
methods:
  - uncalibrated
  - ts_source
  - pseudocal
  - cot
  - auto
  - method: utdc
    settings: {bins: 15}
  # - my_module:MyCalibrator # Your own, by import path.
  # - ts_oracle # A yardstick that sees the target's labels.
