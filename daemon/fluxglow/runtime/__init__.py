"""Files, settings, threads and processes. Nothing here knows about inspection."""
