"""Galaxy catalogues: the record, reading, spectroscopic selection and mocks."""
