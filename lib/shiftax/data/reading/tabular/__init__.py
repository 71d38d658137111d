"""The formats and checks behind `shiftax.data.reading.tables`."""
