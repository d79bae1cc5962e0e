"""An industrial camera, on GigE Vision or USB3 Vision, through Aravis."""
