"""The Canon EOS, through gphoto2."""
