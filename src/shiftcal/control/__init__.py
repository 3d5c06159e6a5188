"""What happens on the controller, before and after Snakemake runs the jobs."""
