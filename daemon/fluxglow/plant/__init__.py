"""The station's links to the plant: MQTT and the PLC."""
