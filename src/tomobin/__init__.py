"""Choose the redshift bins of a galaxy survey."""
