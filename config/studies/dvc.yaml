# dvc repro config/studies/dvc.yaml:study@NAME && dvc repro
# The second command records the store, which only one stage can own.
stages:
  study:
    foreach: # Add your own study's name here.
      - cifar10c-cpu
      - digits-adaptation-cpu
      - ecl-simulation
      - pacs-adaptation-cpu
      - pacs-generalization-cpu
    do:
      wdir: ../..
      cmd: shiftcal run config/studies/${item}.yaml
      always_changed: true # shiftcal knows what the study depends on, and with nothing to do it is quick.
      outs:
        - results/${item}/index.json: {persist: true, cache: false}
        - results/${item}/scores.csv: {persist: true, cache: false}
        - results/${item}/tables: {persist: true, cache: false}
      metrics:
        - results/${item}/metrics.json: {persist: true, cache: false}
