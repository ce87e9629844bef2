"""A certificate authority for one consortium. Banks trust it for the coordinator and for nothing else."""

from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

AUTHORITY_DAYS, SERVER_DAYS = 20 * 365, 825
# In the order of x509.KeyUsage's arguments: only key_cert_sign and crl_sign.
_SIGNS_CERTIFICATES = x509.KeyUsage(False, False, False, False, False, True, True, False, False)


def new_authority() -> bytes:
    """Its key and certificate, in one PEM text."""
    key, name = ec.generate_private_key(ec.SECP256R1()), _name("fedvigil consortium")
    draft = _draft(name, name, key, AUTHORITY_DAYS).add_extension(x509.BasicConstraints(True, 0), critical=True)
    return _bundle(key, draft.add_extension(_SIGNS_CERTIFICATES, critical=True).sign(key, hashes.SHA256()))


def issue(authority: bytes, host: str) -> bytes:
    """A server's key and certificate, in one PEM text."""
    signer, key = serialization.load_pem_private_key(authority, None), ec.generate_private_key(ec.SECP256R1())
    assert isinstance(signer, ec.EllipticCurvePrivateKey)
    hosts = dict.fromkeys([host, "localhost", "127.0.0.1", "::1"])
    issuer = x509.load_pem_x509_certificate(authority).subject
    draft = (
        _draft(_name("fedvigil coordinator"), issuer, key, SERVER_DAYS)
        .add_extension(x509.BasicConstraints(False, None), critical=True)
        .add_extension(x509.SubjectAlternativeName(map(_alternative_name, hosts)), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), critical=False)
    )
    return _bundle(key, draft.sign(signer, hashes.SHA256()))


def public_part(pem: bytes) -> str:
    """The certificates in a PEM text, without any key that lies beside them."""
    encoding = serialization.Encoding.PEM
    return "".join(found.public_bytes(encoding).decode() for found in x509.load_pem_x509_certificates(pem))


def expiry(pem: bytes) -> datetime:
    return x509.load_pem_x509_certificate(pem).not_valid_after_utc


def _draft(
    subject: x509.Name, issuer: x509.Name, key: ec.EllipticCurvePrivateKey, days: int
) -> x509.CertificateBuilder:
    start = datetime.now(UTC) - timedelta(days=1)  # a bank's clock may be behind
    builder = x509.CertificateBuilder(
        issuer, subject, key.public_key(), x509.random_serial_number(), start, start + timedelta(days=days)
    )
    return builder.add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)


def _name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text)])


def _alternative_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ip_address(host))
    except ValueError:
        return x509.DNSName(host)


def _bundle(key: ec.EllipticCurvePrivateKey, certificate: x509.Certificate) -> bytes:
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return secret + certificate.public_bytes(pem)
