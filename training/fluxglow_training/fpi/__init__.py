"""Training and measuring penetrant classifiers."""
