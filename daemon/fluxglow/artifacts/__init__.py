"""The two files that training hands to a station: a model and its qualification."""
