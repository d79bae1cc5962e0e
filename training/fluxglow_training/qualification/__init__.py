"""What a Level 3 needs to qualify a model: POD, fair test data, and comparison with the model in service."""
