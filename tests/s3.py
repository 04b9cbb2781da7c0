"""An S3 service on loopback, whose requests a test can count and refuse."""

import logging
import threading
import uuid
from contextlib import contextmanager

import fsspec
import pytest

SECRET = "not-for-your-eyes"
_REFUSAL = b"<Error><Code>AccessDenied</Code><Message>refused</Message></Error>"


class Service:
    def __enter__(self):
        moto = pytest.importorskip("moto.server")
        from werkzeug.serving import make_server

        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self._app = moto.create_backend_app("s3")
        self._requests, self._refuses = [], lambda number: False
        self._server = make_server("127.0.0.1", 0, self._serve, threaded=True)
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        self.options = {
            "key": "tester",
            "secret": SECRET,
            "endpoint_url": f"http://127.0.0.1:{self._server.port}",
            "client_kwargs": {"region_name": "us-east-1"},
        }
        self.system = fsspec.filesystem("s3", use_listings_cache=False, **self.options)
        return self

    def __exit__(self, *_):
        self._server.shutdown()

    def new_bucket(self):
        self.system.call_s3("create_bucket", Bucket=(bucket := uuid.uuid4().hex))
        return f"s3://{bucket}"

    @contextmanager
    def watched(self, refuses=lambda number: False):
        """Yield the list of the bytes that each request fetches, and refuse some by number."""
        self._requests, self._refuses = [], refuses
        try:
            yield self._requests
        finally:
            self._requests, self._refuses = [], lambda number: False

    def _serve(self, environment, start):
        requests, method = self._requests, environment["REQUEST_METHOD"]
        if self._refuses(len(requests)):
            environment["wsgi.input"].read(int(environment.get("CONTENT_LENGTH") or 0))
            start("403 Forbidden", [("Content-Length", str(len(_REFUSAL)))])
            body = _REFUSAL * (method != "HEAD")
        else:
            body = b"".join(self._app(environment, start))
        requests.append(len(body))
        return [body]
