"""The plant's archive: all that the stations have recorded, in one SQLite or PostgreSQL database."""
