cores: all
resources:
  local_gpu: 1 # Jobs that may share this machine's GPU at once.
force-use-threads: true # A rule's Python only starts the job, so it needs no Snakemake of its own.
keep-going: true
quiet: [rules, progress, host]
scheduler: greedy
# shiftcal checks every artefact itself, and holds a lock that ends with its process.
nolock: true
drop-metadata: true
rerun-incomplete: true
rerun-triggers: [mtime]
