"""The flux-leakage paper: choosing a model and its GLCM features (William et al.)."""
