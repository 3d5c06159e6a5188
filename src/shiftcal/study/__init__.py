"""From a study file to a plan of artefacts and jobs. Nothing here imports torch unless it must."""
