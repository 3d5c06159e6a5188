"""One module for each kind of artefact, with a `make(task)`: files in, files out."""
