"""Teaching a part number: the recipe, data set and qualification files that the console's pages write."""
