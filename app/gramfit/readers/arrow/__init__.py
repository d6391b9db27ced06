"""Arrow streams, Arrow files and Parquet."""
