"""What every model class is built on."""
