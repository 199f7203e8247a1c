import hashlib
import hmac
import json
import os
import re
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HEADER = "X-Certivant-Signature-V2"
TOLERANCE_SECONDS = 300
MAX_BODY_BYTES = 1 << 20


def verify_signature(raw_body: bytes, header: str, secret: str) -> bool:
    """raw_body is the body as it arrived: in Flask, request.get_data()."""
    items = [item.strip() for item in (header or "").split(",")]
    times = [item[2:] for item in items if re.fullmatch(r"t=[0-9]{1,12}", item)]
    if not secret or not times or abs(time.time() - int(times[0])) > TOLERANCE_SECONDS:
        return False

    signed = times[0].encode() + b"." + raw_body
    expected = "v1=" + hmac.new(secret.encode(), signed, hashlib.sha256).hexdigest()
    # After a rotation there is one v1 entry for each secret.
    return any(item.isascii() and hmac.compare_digest(item, expected) for item in items)


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        length = self.headers.get("Content-Length", "")
        if not length.isdecimal() or int(length) > MAX_BODY_BYTES:
            return self.send_error(413)
        raw_body = self.rfile.read(int(length))
        if not verify_signature(raw_body, self.headers[HEADER], os.getenv("WEBHOOK_SECRET")):
            return self.send_error(401, "bad signature")
        # Store the event before you answer, and skip an ID that you already have.
        event = json.loads(raw_body)
        print("received", event["id"], event["type"])
        self.send_response(204)
        self.end_headers()


if __name__ == "__main__":
    port = int(os.getenv("PORT", "3000"))
    ThreadingHTTPServer(("127.0.0.1", port), Receiver).serve_forever()
