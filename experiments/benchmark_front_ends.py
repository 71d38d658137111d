"""Speed of the signal features and the text encoder, beside their peers in the same run.

python experiments/benchmark_front_ends.py --measure=signals  # against aeon; the bench extra
python experiments/benchmark_front_ends.py --measure=text     # against onnxruntime
"""

import functools
import os

import numpy as np
from absl import app, flags, logging

import store
from shiftax.data.encoding.signals import Signals
from shiftax.data.reading.tabular import windows
from timing import peak_gigabytes, seconds

MEASURE = flags.DEFINE_enum("measure", "signals", ("signals", "text"), "What to measure.")
SHAPES = ((2000, 128, 6), (2000, 256, 1), (1000, 1024, 1))
_ONNX = "Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"
_ONNX_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"


def measure_signals() -> None:
    """Ours includes the spectra and waveforms. MiniRocket gets at least as many kernel features."""
    from aeon.transformations.collection.convolution_based import MiniRocket

    print("| Windows | Kernel features | shiftax | MiniRocket | Ratio | Ten times the windows |")
    for rows, time, channels in SHAPES:
        many = np.random.default_rng(0).standard_normal((10 * rows, time, channels), np.float32)
        ours, longer = windows.checked("x", many[:rows]), windows.checked("x", many)
        theirs = np.ascontiguousarray(many[:rows].swapaxes(1, 2))
        signals = Signals.fit(ours)
        count = 2 * signals.thresholds.size
        peer = MiniRocket(-(-count // 84) * 84, n_jobs=-1, random_state=0).fit(theirs)
        peer.transform(theirs[:2])
        own, tenfold = (seconds(functools.partial(signals, x), repeats=3) for x in (ours, longer))
        other = seconds(functools.partial(peer.transform, theirs), repeats=3)
        print(
            f"| {rows:,} × {time:,} × {channels} | {count} | {own:.2f} s | {other:.2f} s "
            f"| {other / own:.1f} | {tenfold / own:.1f} times as long |"
        )
        job = f"Signal features of {rows:,} windows of {time:,} × {channels}, warm"
        store.keep_time(job, own, "aeon's MiniRocket", other)
    print(f"Peak memory: {peak_gigabytes():.1f} GB")


def measure_text() -> None:
    """Both sides tokenize, and batch by length. The peer's time is that of its best batch size."""
    import huggingface_hub
    import onnxruntime

    from shiftax.data.reading.embedding import text_encoder

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = os.cpu_count()
    path = huggingface_hub.hf_hub_download(*_ONNX, revision=_ONNX_REVISION)
    session, encoder = onnxruntime.InferenceSession(path, options), text_encoder()

    def peer(texts: list[str], size: int) -> None:
        ids = sorted(encoder.tokenize(texts), key=len)
        for start in range(0, len(ids), size):
            batch = ids[start : start + size]
            x = np.array([row + [0] * (len(batch[-1]) - len(row)) for row in batch])
            session.run(
                None, {"input_ids": x, "attention_mask": 1 * (x > 0), "token_type_ids": 0 * x}
            )

    random = np.random.default_rng(0)
    for count, most in (600, 30), (150, 126):
        texts = ["word " * words for words in random.integers(3, most + 1, count)]
        own = seconds(lambda texts=texts: [*encoder.stream(texts)], repeats=3)  # type: ignore[misc]
        other = min(seconds(functools.partial(peer, texts, size), repeats=2) for size in (8, 32))
        print(f"3 to {most} words: shiftax {count / own:.0f} texts/s, ONNX {count / other:.0f}")
        job = f"MiniLM on a text of 3 to {most} words, warm"
        store.keep_time(job, own / count, "onnxruntime", other / count)


def main(_: list[str]) -> None:
    logging.set_verbosity(logging.WARNING)
    {"signals": measure_signals, "text": measure_text}[MEASURE.value]()


if __name__ == "__main__":
    app.run(main)
