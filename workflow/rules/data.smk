rule download:
    """Get a named data set. Local, since compute nodes are often offline."""
    output:
        ".shiftcal/receipts/download/{job}",
    log:
        "results/logs/download/{job}.log",
    localrule: True
    shell:
        RUN_JOB


rule fetch:
    """Put pretrained weights, or data that comes from no file, in the store. Local, as downloads are."""
    input:
        pipeline.inputs("fetch"),
    output:
        ".shiftcal/receipts/fetch/{job}",
    log:
        "results/logs/fetch/{job}.log",
    localrule: True
    shell:
        RUN_JOB


rule decode:
    """Check and decode each of the user's images, once, or read their cached outputs."""
    input:
        pipeline.inputs("decode"),
    output:
        ".shiftcal/receipts/decode/{job}",
    log:
        "results/logs/decode/{job}.log",
    threads: 8
    resources:
        **pipeline.resources("decode"),
    shell:
        RUN_JOB


rule split:
    """Split each domain, by class, into its large and small parts."""
    input:
        pipeline.inputs("split"),
    output:
        ".shiftcal/receipts/split/{job}",
    log:
        "results/logs/split/{job}.log",
    localrule: True
    shell:
        RUN_JOB
