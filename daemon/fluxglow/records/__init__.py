"""What a station keeps: results, images and decisions."""
