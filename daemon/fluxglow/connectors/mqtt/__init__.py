"""Results, status and commands as JSON over MQTT."""
