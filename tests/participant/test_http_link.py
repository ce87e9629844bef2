"""A bank behind a proxy, with a private certificate authority, on a network that breaks."""

import socket
import socketserver
import threading
from contextlib import contextmanager, suppress
from select import select

import pytest

from coordinator.api.app import create_app
from coordinator.operations import certificates
from coordinator.server import listen
from fedvigil.hosting.process import server_tls
from participant.http_link import Connection
from shared.errors import SettingsError, TooLarge, Unauthenticated, Unreachable
from tests.hosted import Hosted, eventually, serving


@pytest.fixture(scope="module")
def hosted(tmp_path_factory):
    """With the operator's own certificate, from a private authority."""
    folder = tmp_path_factory.mktemp("link")
    certificate, authority = issue(folder / "operator")
    with Hosted(folder, "https", settings=f'certificate = "{certificate}"\nauthority = "{authority}"') as hosted:
        yield hosted


@pytest.fixture(autouse=True)
def no_inherited_proxy(monkeypatch):
    for name in ("https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


def issue(stem):
    authority = certificates.new_authority()
    stem.with_suffix(".key").write_bytes(certificates.issue(authority, "127.0.0.1"))
    stem.with_suffix(".pem").write_bytes(authority)  # with its key, which must not reach any invitation
    return stem.with_suffix(".key"), stem.with_suffix(".pem")


class Tunnel(socketserver.BaseRequestHandler):
    def handle(self):
        self.server.asked.append(asked := self.request.recv(4096))
        if b"YmFuazpodW50ZXIy" not in asked:  # bank:hunter2
            self.request.sendall(b"HTTP/1.1 407 Proxy Authentication Required\r\n\r\n")
            return
        with socket.create_connection(("127.0.0.1", self.server.target)) as far, suppress(OSError):
            self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            other = {far: self.request, self.request: far}
            while chunk := (source := select(list(other), [], [])[0][0]).recv(65536):
                other[source].sendall(chunk)


@contextmanager
def proxy(monkeypatch, target, password="hunter2"):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as server:
        server.asked, server.target = [], target
        monkeypatch.setenv("HTTPS_PROXY", f"http://bank:{password}@127.0.0.1:{server.server_address[1]}")
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield server
        finally:
            server.shutdown()


def whoami(credential, proxy_authority=None):
    with Connection.to(credential, proxy_authority) as connection:
        return connection.call("GET", "/v1/me")


def test_the_proxy_is_used_unless_no_proxy_names_the_host(hosted, monkeypatch):
    assert "PRIVATE" not in hosted.remote.credential.address.authority
    with proxy(monkeypatch, hosted.port) as server:
        assert b"operator" in whoami(hosted.remote.credential)
        monkeypatch.setenv("NO_PROXY", "intranet.example, 127.0.0.1")
        assert b"operator" in whoami(hosted.remote.credential)
    [asked] = server.asked
    assert asked.startswith(f"CONNECT 127.0.0.1:{hosted.port} ".encode())
    assert hosted.token.encode() not in asked


def test_errors_tell_the_proxy_from_tls_from_authentication(hosted, monkeypatch):
    credential = hosted.remote.credential
    with pytest.raises(Unauthenticated, match="authentication failed"):
        whoami(credential.model_copy(update={"token": "fv_wrong"}))
    for authority in (None, certificates.public_part(certificates.new_authority())):
        address = credential.address.model_copy(update={"authority": authority})
        with pytest.raises(Unreachable, match=r"^TLS with .* certificate is not trusted"):
            whoami(credential.model_copy(update={"address": address}))
    with proxy(monkeypatch, hosted.port, "hunter3"), pytest.raises(Unreachable, match=r"^the proxy .*407") as refused:
        whoami(credential)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HTTPS_PROXY", f"bank:hunter2@127.0.0.1:{silent.getsockname()[1]}")
        with pytest.raises(Unreachable, match=r"^the proxy 127.0.0.1:\d+ cannot be reached") as absent:
            whoami(credential)
    monkeypatch.setenv("HTTPS_PROXY", "ftp://bank:hunter2@proxy.invalid")
    with pytest.raises(SettingsError, match="HTTPS_PROXY") as malformed:
        whoami(credential)
    assert "hunter" not in f"{refused.value} {absent.value} {malformed.value}"


def test_a_proxy_that_inspects_tls_works_only_once_the_bank_trusts_it(hosted, monkeypatch, tmp_path):
    (certificate, authority), listener = issue(tmp_path / "proxy"), listen("127.0.0.1", 0)
    opened = serving(create_app(hosted.database), listener, server_tls(certificate, None))
    with proxy(monkeypatch, listener.getsockname()[1]), opened:
        with pytest.raises(Unreachable, match="proxy_authority"):
            whoami(hosted.remote.credential)
        assert b"operator" in whoami(hosted.remote.credential, authority)


@pytest.mark.parametrize(("status", "kind"), [(404, Unreachable), (403, Unreachable), (413, TooLarge)])
def test_a_load_balancers_own_page_is_an_outage_unless_it_is_about_size(status, kind):
    class Page(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.recv(4096)
            self.request.sendall(b"HTTP/1.1 %d No\r\nContent-Length: 10\r\n\r\n<p>no</p>\n" % status)

    with socketserver.TCPServer(("127.0.0.1", 0), Page) as server:
        threading.Thread(target=server.handle_request).start()
        url = f"http://127.0.0.1:{server.server_address[1]}"
        with Connection(url, "token") as connection, pytest.raises(kind, match=f"answered {status}: '<p>no"):
            connection.call("GET", "/v1/me")


def test_a_release_counts_once_and_is_charged_once_whenever_the_connection_breaks(hosted, monkeypatch):
    home, stop = hosted.join("north"), threading.Event()
    with hosted.client(home) as client:
        send, sent = client._link.send_release, []

        def unreliable(release, then):
            sent.append(release)
            if len(sent) == 2:  # the connection timed out while the bank was working
                raise Unreachable("the request was lost")
            receipt = send(release, then)
            if len(sent) == 4:
                raise Unreachable("the reply was lost")
            return receipt

        monkeypatch.setattr(client._link, "send_release", unreliable)
        monkeypatch.setattr("participant.client.MAX_WAIT_SECONDS", 0.2)
        run = hosted.start()
        (loop := threading.Thread(target=client.run, args=(stop,))).start()
        try:
            view = hosted.remote.wait(run)
            eventually(lambda: not client.bank.ledger.open_runs())
        finally:
            stop.set()
            loop.join()
    assert view.state == "finished"
    assert sent[1] == sent[2]
    assert len(set(sent)) == len(sent) - 1 == len(hosted.events("release.accepted"))
    assert home.budget().epsilon_spent == pytest.approx(view.privacy.epsilon)
