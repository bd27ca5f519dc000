"""Per-galaxy models: from photometry to redshifts and confidences."""
