"""Reading and writing tables as spreadsheets keep them."""
