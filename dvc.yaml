# A bare `dvc repro` runs the demo. The DAG itself is Snakemake's; config/studies/dvc.yaml wraps the other studies.
stages:
  demo:
    desc: Run the demo, and record the store that all the studies share.
    cmd: shiftcal run config/config.yaml
    deps: [Snakefile, workflow, src, config/config.yaml, requirements.lock]
    outs:
      # Without persist, DVC would delete these before every run.
      - results/store: {persist: true}
      - results/demo/index.json: {persist: true, cache: false}
      - results/demo/scores.csv: {persist: true, cache: false}
      - results/demo/tables: {persist: true, cache: false}
    metrics:
      - results/demo/metrics.json: {persist: true, cache: false}
