"""One history for each part: the stations on a broker tell each other what stands against a part."""
