"""Training on whole tubes, with the help of solved fields."""
