rule fit:
    """Fit all of one backbone's cheap methods, for every combination."""
    input:
        pipeline.inputs("fit"),
    output:
        ".shiftcal/receipts/fit/{job}",
    log:
        "results/logs/fit/{job}.log",
    resources:
        **pipeline.resources("fit"),
    run:
        run_with_torch(rule, wildcards, threads)


rule fit_costly:
    """Fit one costly method for one combination."""
    input:
        pipeline.inputs("fit_costly"),
    output:
        ".shiftcal/receipts/fit_costly/{job}",
    log:
        "results/logs/fit_costly/{job}.log",
    resources:
        local_gpu=LOCAL_GPU,
        **pipeline.resources("fit_costly"),
    run:
        run_with_torch(rule, wildcards, threads)


rule evaluate:
    """Score all of one backbone's fits, on the draws and on the whole split."""
    input:
        pipeline.inputs("evaluate"),
    output:
        ".shiftcal/receipts/evaluate/{job}",
    log:
        "results/logs/evaluate/{job}.log",
    resources:
        **pipeline.resources("evaluate"),
    run:
        run_with_torch(rule, wildcards, threads)
