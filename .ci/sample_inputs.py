"""Writes a few of scikit-learn's digits as tables and as image folders."""

from pathlib import Path

from PIL import Image
from sklearn.datasets import load_digits

digits = load_digits(n_class=2, as_frame=True)
table = digits.frame.rename(columns={"target": "label"})
table[:60].to_csv("source.csv", index=False)
table[60:120].drop(columns="label").to_csv("target.csv", index=False)
table[120:180].drop(columns="label").to_csv("new.csv", index=False)
for row in range(12):
    folder = Path("source", str(digits.target[row])) if row < 6 else Path("target")
    folder.mkdir(parents=True, exist_ok=True)
    Image.fromarray((15 * digits.images[row]).astype("uint8")).save(folder / f"{row}.png")
