"""One reader for each labelling tool. Each gives the images that its file names, with their drawings."""
