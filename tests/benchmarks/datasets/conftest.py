import functools
import http.server
import threading

import pytest

from shiftax.benchmarks.datasets import downloads


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    cache = tmp_path / "cache"
    monkeypatch.setenv("SHIFTAX_CACHE_DIR", str(cache))
    return cache


@pytest.fixture
def mirror(tmp_path, monkeypatch, empty_cache):
    """A folder from which a loopback server answers every download, by the file's name."""
    folder = tmp_path / "mirror"
    folder.mkdir()
    handler = functools.partial(_Handler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        download = downloads.download

        def from_mirror(url, destination):
            download(f"http://127.0.0.1:{server.server_port}/{url.split('/')[-1]}", destination)

        monkeypatch.setattr(downloads, "download", from_mirror)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("SHIFTAX_DATA_DIR", raising=False)
        yield folder
        server.shutdown()


class _Handler(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        if "hang-up" in self.path:
            self.send_response(200)
            self.send_header("Content-Length", "100")
            self.end_headers()
            self.wfile.write(b"the start")
        else:
            super().do_GET()

    def log_message(self, *args):
        pass
