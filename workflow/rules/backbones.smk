rule train:
    """Train one backbone, resuming from its checkpoint if there is one."""
    input:
        pipeline.inputs("train"),
    output:
        ".shiftcal/receipts/train/{job}",
    log:
        "results/logs/train/{job}.log",
    resources:
        local_gpu=LOCAL_GPU,
        **pipeline.resources("train"),
    run:
        run_with_torch(rule, wildcards, threads)


rule features:
    """Run one backbone over each domain, and cache its features and logits."""
    input:
        pipeline.inputs("features"),
    output:
        ".shiftcal/receipts/features/{job}",
    log:
        "results/logs/features/{job}.log",
    resources:
        local_gpu=LOCAL_GPU,
        **pipeline.resources("features"),
    run:
        run_with_torch(rule, wildcards, threads)
