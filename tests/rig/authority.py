"""An RFC 3161 authority on localhost: `openssl ts -reply` behind a small HTTP server.

with Authority(tmp_path / "authority").serving() as authority, authority.in_use():
    checkpoints.stamp(checkpoints.sign())
stamped_time(stamp, note, authorities_in(authority.root))
"""

import re
import subprocess
import threading
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from django.test import override_settings
from rfc3161_client import decode_timestamp_response

from mayrun_verify.stamps import in_der_order

SECRET = "s3cret-in-the-address"
YEAR = timedelta(days=365)
CONFIG = """\
[tsa]
default_tsa = own
[own]
serial = serial
signer_cert = signer.pem
signer_key = signer.key
certs = chain.pem
signer_digest = sha256
default_policy = 1.2.3.4.1
digests = sha256, sha384, sha512
ess_cert_id_alg = sha256
clock_precision_digits = 3
"""
TST_INFO = "1.2.840.113549.1.9.16.1.4"


class Authority:
    """A root, its intermediates, and the certificate that signs. `root` is a PEM file."""

    def __init__(self, folder, kind="ec", intermediates=1):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.root, self._kind = folder, folder / "root.pem", kind
        self._lock = threading.Lock()
        self._issuer = self._certify("Root", None, is_ca=True)
        self.root.write_bytes(_pem(self._issuer[0]))
        chain = [self._issuer[0]]
        for number in range(intermediates):
            self._issuer = self._certify(f"Intermediate {number}", self._issuer, is_ca=True)
            chain.insert(0, self._issuer[0])
        (folder / "chain.pem").write_bytes(b"".join(map(_pem, chain[:-1] or chain)))
        (folder / "tsa.cnf").write_text(CONFIG)
        self.new_signer()
        # What the server does with a query: it returns a body, an HTTP status, or chunks.
        self.answer = self.reply
        self.queries = []
        self.url = None

    def new_signer(self, until=None, for_stamping=True):
        signer, key = self._certify("Stamps", self._issuer, until=until, for_stamping=for_stamping)
        (self.folder / "signer.pem").write_bytes(_pem(signer))
        secret = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        (self.folder / "signer.key").write_bytes(secret)

    def reply(self, query):
        with self._lock:
            (self.folder / "query.tsq").write_bytes(query)
            return self._openssl("ts -reply -config tsa.cnf -queryfile query.tsq")

    def query(self, note, digest="sha256"):
        return self._openssl(f"ts -query -cert -{digest}", note.encode())

    def stamp(self, note, at=None):
        """A stamp with no server. With `at`, as if the authority's clock showed that."""
        stamp = self.reply(self.query(note))
        return self.signed_again(stamp, at) if at else stamp

    def signed_again(self, stamp, at):
        """`openssl ts` takes no time, nor a certificate that is unfit. `openssl cms` does."""
        info = decode_timestamp_response(in_der_order(stamp)).tst_info.as_bytes()
        time = f"{at.astimezone(UTC):%Y%m%d%H%M%S}".encode()
        info = re.sub(rb"[0-9]{14}(?=(\.[0-9]+)?Z)", time, info, count=1)
        token = self._openssl(
            f"cms -sign -binary -nodetach -nosmimecap -cades -econtent_type {TST_INFO} -md sha256 "
            "-signer signer.pem -inkey signer.key -certfile chain.pem -outform DER",
            info,
        )
        granted = bytes.fromhex("3003020100") + token
        return b"\x30\x82" + len(granted).to_bytes(2) + granted

    @contextmanager
    def serving(self):
        server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        server.authority = self
        self.url = f"http://127.0.0.1:{server.server_port}/{SECRET}"
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        try:
            yield self
        finally:
            server.shutdown()
            server.server_close()
            thread.join()

    def in_use(self, **changed):
        """Has the console in this process ask it."""
        return override_settings(**self.environment | changed)

    @property
    def environment(self):
        """Has a console in another process ask it."""
        return {"MAYRUN_STAMP_URL": self.url, "MAYRUN_STAMP_ROOT": str(self.root)}

    def _openssl(self, arguments, given=b""):
        command = ["openssl", *arguments.split()]
        done = subprocess.run(command, input=given, cwd=self.folder, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout

    def _certify(self, name, issuer, *, is_ca=False, until=None, for_stamping=False):
        if self._kind == "rsa":
            key = rsa.generate_private_key(65537, 2048)
        else:
            key = ec.generate_private_key(ec.SECP256R1())
        subject = x509.Name.from_rfc4514_string(f"CN={name},O=Test Authority")
        now = datetime.now(UTC)
        builder = x509.CertificateBuilder(
            issuer_name=issuer[0].subject if issuer else subject,
            subject_name=subject,
            public_key=key.public_key(),
            serial_number=x509.random_serial_number(),
            not_valid_before=(now - 10 * YEAR).replace(tzinfo=None),
            not_valid_after=(until or now + 10 * YEAR).replace(tzinfo=None),
        ).add_extension(x509.BasicConstraints(is_ca, None), critical=True)
        if for_stamping:
            usage = x509.ExtendedKeyUsage([x509.ExtendedKeyUsageOID.TIME_STAMPING])
            builder = builder.add_extension(usage, critical=True)
        return builder.sign(issuer[1] if issuer else key, hashes.SHA256()), key


def _pem(certificate):
    return certificate.public_bytes(Encoding.PEM)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        authority = self.server.authority
        query = self.rfile.read(int(self.headers["Content-Length"]))
        authority.queries.append(query)
        is_query = self.headers["Content-Type"] == "application/timestamp-query"
        answer = authority.answer(query) if is_query else 415
        try:
            self.send_response(answer if isinstance(answer, int) else 200)
            self.send_header("Content-Type", "application/timestamp-reply")
            self.end_headers()
            if not isinstance(answer, int):
                for chunk in [answer] if isinstance(answer, bytes) else answer:
                    self.wfile.write(chunk)
        except ConnectionError:
            pass

    def log_message(self, *_):
        pass
