"""Following a plant's stations over MQTT, for `fluxglow watch`."""
