"""A receiver of webhooks, which checks their signatures with the specification's own library."""

import base64
import contextlib
import http.server
import threading

from standardwebhooks import Webhook

SECRET = "whsec_" + base64.b64encode(b"thirty-two bytes of signing key!").decode()


class Receiver(http.server.ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}/hook"
        # For the next requests; after them, 204.
        self.statuses = []
        self.retry_after = ""
        # Each request's path, message id and body.
        self.requests = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,)).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        news = Webhook(SECRET).verify(body, dict(self.headers))
        self.server.requests.append((self.path, self.headers["webhook-id"], news))
        with contextlib.suppress(OSError):
            self.send_response(self.server.statuses.pop(0) if self.server.statuses else 204)
            self.send_header("location", "/elsewhere")
            self.send_header("retry-after", self.server.retry_after)
            self.end_headers()

    def do_CONNECT(self):
        """Act as a proxy that records the requested tunnel and refuses it."""
        self.server.requests.append((self.path, self.headers["proxy-authorization"], None))
        self.send_error(403)

    def log_message(self, *arguments):
        pass
