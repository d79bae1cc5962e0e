"""The handshake with a carousel's PLC, over Modbus TCP."""
