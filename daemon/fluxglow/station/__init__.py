"""The daemon: parts in, recorded verdicts out."""
