"""The review page's server side, for a dataset's samples and for a model's verdicts."""
