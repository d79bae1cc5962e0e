"""The words that every layer shares: results, causes, and the interfaces between the layers."""
