rule inspect:
    """Draw the study's figures, and measure what the claims need beyond the scores."""
    input:
        pipeline.inputs("inspect"),
    output:
        ".shiftcal/receipts/inspect/{job}",
    log:
        "results/logs/inspect/{job}.log",
    resources:
        **pipeline.resources("inspect"),
    run:
        run_with_torch(rule, wildcards, threads)


rule tables:
    """Gather the scores and make the tables and the report. Refuses if any score is missing."""
    input:
        pipeline.inputs("tables"),
    output:
        ".shiftcal/receipts/tables/{job}",
    log:
        "results/logs/tables/{job}.log",
    localrule: True
    shell:
        RUN_JOB


rule predict:
    """In place of the tables, where the target has no labels: each calibrator and its predictions."""
    input:
        pipeline.inputs("predict"),
    output:
        ".shiftcal/receipts/predict/{job}",
    log:
        "results/logs/predict/{job}.log",
    resources:
        **pipeline.resources("predict"),
    shell:
        RUN_JOB


rule publish:
    """Copy the tables from the store to results/<study>."""
    input:
        pipeline.inputs("publish"),
    output:
        ".shiftcal/receipts/publish/{job}",
    log:
        "results/logs/publish/{job}.log",
    localrule: True
    shell:
        RUN_JOB


rule track:
    """Bring MLflow up to date. This job is its only writer."""
    input:
        pipeline.inputs("track"),
    output:
        ".shiftcal/receipts/track/{job}",
    log:
        "results/logs/track/{job}.log",
    localrule: True
    shell:
        RUN_JOB
