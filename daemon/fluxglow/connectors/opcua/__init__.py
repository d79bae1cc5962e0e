"""An OPC UA server: Machine Vision, Machinery Result, and the PLC's handshake as flat variables."""
