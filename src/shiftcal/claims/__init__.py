"""What the papers print and claim, and whether a study bears it out."""
