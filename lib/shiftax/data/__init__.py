"""Files in, arrays out: tables, image folders, benchmarks and TFDS builders."""
