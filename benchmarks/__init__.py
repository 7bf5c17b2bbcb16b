"""The scripts behind every published figure. README.md lists them."""
