"""The formats and checks behind `shiftax.data.tables`."""
