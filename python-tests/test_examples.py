"""The examples, and the Python in the documentation, run as written."""

import http.client
import os
import re
import signal
import socket
import subprocess
import sys

import pytest

from support import ROOT, eventually

EXPECTED = {
    "orders": """\
after the request: 10 teapots in stock, 1 request waiting
inventory: attempt 1 at {"item": "teapot", "quantity": 3}
after a rollback: 10 teapots in stock, 1 request waiting
after a restart: 10 teapots in stock, 1 request waiting
inventory: attempt 2 at {"item": "teapot", "quantity": 3}
shop: 3 reserved, 7 left
after the reply: 7 teapots in stock, 0 request waiting
""",
    "saga": """\
teapot: on its way
yacht: cancelled, card declined
piano: cancelled, no answer in time
{'Stock': ['teapot'], 'Payment': ['teapot'], 'Shipping': ['teapot']}
""",
    "audit": "CREATE_QUEUE Billing\nCREATE_SERVICE Billing\nALTER_QUEUE Billing\nDROP_SERVICE Billing\n",
    "outbox": "orders 2 42\ncharges 2 42\n",
}
PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if "```python" in page.read_text()]


@pytest.mark.parametrize("name", EXPECTED)
def test_an_example_prints_what_it_should(name):
    assert subprocess.check_output([sys.executable, ROOT / "examples" / f"{name}.py"], text=True) == EXPECTED[name]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_python_runs_in_order_and_prints_what_its_comments_say(page, tmp_path):
    code = "\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE))
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert printed.splitlines() == re.findall(r"# prints: (.*)", code)


def test_the_outbox_and_inbox_charge_once_however_often_they_are_killed_between_the_commits(start, tmp_path):
    code = f"""
        import pathlib, random
        sys.path.insert(0, {str(ROOT / "examples")!r})
        import outbox

        def sometimes_die(rng=random.Random(sys.argv[1])):
            if rng.random() < 0.15:
                os.kill(os.getpid(), 9)

        outbox.main(pathlib.Path({str(tmp_path)!r}), [*range(1, 101)] * (sys.argv[1] == "0"), sometimes_die)
    """
    kills = 0
    while (process := start(code, kills)).wait() == -9:
        kills += 1
    assert process.stdout.read() == "orders 100 5050\ncharges 100 5050\n"
    assert kills > 5


def test_a_web_app_under_gunicorn_posts_jobs_to_a_separate_worker(path):
    options = {"cwd": ROOT / "examples" / "web", "env": {**os.environ, "DIALOGBROKER_STORE": str(path)}}
    listener = socket.create_server(("127.0.0.1", 0))
    gunicorn = ["gunicorn", "--preload", "--no-control-socket", "-w3", f"-bfd://{listener.fileno()}", "app:application"]

    def request(method, image):
        connection = http.client.HTTPConnection(*listener.getsockname(), timeout=30)
        connection.request(method, f"/{image}")
        with connection.getresponse() as response:
            return response.status, response.read()

    with (
        listener,
        subprocess.Popen([sys.executable, "-m", *gunicorn], pass_fds=[listener.fileno()], **options) as web,
        subprocess.Popen([sys.executable, "worker.py"], **options) as worker,
    ):
        try:
            assert [request("POST", image)[0] for image in range(20)] == [202] * 20
            for image in range(20):
                eventually(lambda image=image: request("GET", image) == (200, b"a small %d" % image))
        finally:
            web.terminate()
            worker.send_signal(signal.SIGINT)
    assert (web.returncode, worker.returncode) == (0, 0)
