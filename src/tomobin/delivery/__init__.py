"""What a finished study is for: labelling a survey, and files for pipelines."""
