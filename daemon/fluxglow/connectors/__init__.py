"""The links to the plant. Each reads the event log, and calls only the `StationApi`."""
