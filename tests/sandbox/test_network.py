import socket
import sys
import threading

import pytest

from harness.effects import Access
from harness.sandbox.net import proxy
from tests.sandbox.conftest import CANARY, free_port, linux_only, needs

pytestmark = needs("curl")


@pytest.fixture(autouse=True)
def names(monkeypatch):
    """Every name leads to the test's own server, and none is really looked up."""
    asked, real = [], socket.getaddrinfo

    def look_up(host, *rest, **options):
        asked.append(host)
        return real("127.0.0.1", *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    for name in ("http_proxy", "https_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    return asked


@pytest.fixture
def remote(monkeypatch):
    """Lets the test's server pass for another machine."""
    monkeypatch.setattr(proxy, "_connect", lambda host, port, _: socket.create_connection((host, port)))


@pytest.mark.parametrize("how", ["", "--proxytunnel"])
def test_only_allowed_hosts_are_reached(boxes, web, remote, names, how):
    box = boxes(allow=["Net(*.good.test)"], deny=["Net(bad.good.test)"])
    assert box.ok(f"curl -sS {how} http://A.good.test:{web.port}/a?q") == CANARY
    for name in ("bad.good.test", "other.test", "a.good.test.other.test"):
        assert name in box.run(f"curl -sS {how} http://{name}:{web.port}/b").notes[0]
    assert web.hits == ["/a?q"] and set(names) - {"127.0.0.1"} == {"a.good.test"}


def test_the_host_header_cannot_name_another_site(boxes, web, remote):
    boxes(allow=["Net(good.test)"]).ok(f"curl -s -H 'Host: other.test' good.test:{web.port}")
    assert web.headers[0].get_all("Host") == [f"good.test:{web.port}"]


def test_an_allowed_name_that_leads_to_this_machine_is_refused(boxes, web):
    assert "leads to localhost" in boxes(allow=["Net(good.test)"]).run(f"curl -s good.test:{web.port}").output
    assert web.hits == []


@pytest.mark.parametrize("answer", [True, False])
def test_an_unlisted_host_asks_once_on_the_callers_thread(boxes, web, remote, answer):
    asked = []

    def ask(host, port):
        asked.append((host, port, threading.current_thread()))
        return answer

    box = boxes()
    box.ok(f"for i in 1 2 3; do curl -s new.test:{web.port} & done; wait", ask_host=ask)
    box.run(f"curl -s new.test:{web.port}")
    assert asked == [("new.test", web.port, threading.current_thread())]
    assert len(web.hits) == (3 if answer else 0)


def test_a_local_port_is_forwarded_by_rule_or_grant(boxes, web):
    line = f"curl -s --noproxy '*' localhost:{web.port}"
    assert boxes(allow=[f"Net(localhost:{web.port})"]).ok(line) == CANARY
    assert sys.platform != "linux" or boxes(allow=["Net(localhost)"]).ok(line) == CANARY
    box = boxes()
    assert box.ok(line, access=Access(net=(f"localhost:{web.port}",))) == CANARY
    assert box.run(line).exit_code


@linux_only
def test_a_grant_is_not_shared_with_other_commands(boxes, web, remote):
    box = boxes()
    box.ok("sleep 100 &", access=Access(net=(f"localhost:{web.port}", "good.test")))
    box.run(f"curl -s localhost:{web.port}; curl -s good.test:{web.port}")
    assert web.hits == []


@needs("pkill")
def test_a_server_lasts_from_call_to_call_and_can_be_stopped(boxes):
    port = free_port()
    box = boxes(allow=[f"Net(localhost:{port})"])
    box.ok(f"{sys.executable} -m http.server -b 127.0.0.1 {port} &")
    assert "demo" in box.ok(f"until curl -s localhost:{port}/README.md; do sleep 0.1; done")
    if sys.platform == "linux":
        box.sandbox.run(["pkill", "-f", f"http.server -b 127.0.0.1 {port}"], timeout=60)
        box.ok(f"while curl -s localhost:{port}; do sleep 0.1; done")


def test_the_users_own_proxy_is_used_and_its_password_kept_out(boxes, web, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://me:hunter22@127.0.0.1:{web.port}")
    output = boxes(allow=["Net(good.test)"]).ok("curl -s good.test/page; env")
    assert CANARY in output and "hunter22" not in output
    assert web.hits == ["http://good.test:80/page"] and web.headers[0]["Proxy-Authorization"].startswith("Basic ")


@pytest.mark.parametrize(
    "head", [b"nonsense", b"GET /x HTTP/1.1", b"CONNECT a:x HTTP/1.1", b"GET http://a\n/ HTTP/1.1"]
)
def test_a_malformed_request_gets_an_answer(head):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.sendall(head + b"\r\n\r\n")
        proxy.serve(theirs, lambda *_: False)
        assert ours.recv(999).startswith(b"HTTP/1.1 400")
