# shiftcal run STUDY.yaml --profile slurm. Copy this folder to add your site's account and partitions.
executor: slurm
jobs: 100
local-cores: 2
retries: 2 # Each doubles the job's memory and time, and training resumes from its checkpoint.
latency-wait: 60
slurm-status-command: squeue # With sacct and no accounting database, Snakemake waits for ever.
# default-resources:
#   slurm_account: my-account
#   slurm_partition: cpu
set-resources:
  train:
    gpu: 1
  features:
    gpu: 1
  fit_costly:
    gpu: 1
keep-going: true
quiet: [rules, progress, host]
scheduler: greedy
# shiftcal checks every artefact itself, and holds a lock that ends with its process.
nolock: true
drop-metadata: true
rerun-incomplete: true
rerun-triggers: [mtime]
