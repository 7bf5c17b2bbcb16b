"""Servers for the tests: in this process, or as the real command. All listen on loopback."""

import json
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager

import httpx
import uvicorn

from imm import InfiniteMarkovModel
from imm.server.app import create_app
from imm.server.live import LiveModel
from imm.server.process import listen, url_of
from streams import Checkpoint

LINES = [
    "See you tomorrow at the station.",
    "See you tomorrow at noon, I hope.",
    "See you later at the café.",
    "The train leaves the station at noon.",
] * 3


class Client(httpx.Client):
    def __init__(self, url):
        super().__init__(base_url=url, trust_env=False, timeout=300, verify=False)  # plain HTTP
        self.url = url

    def send_json(self, path, body, **headers):
        # httpx's own encoding refuses half of a surrogate pair.
        return self.post(
            path, content=json.dumps(body), headers={"content-type": "application/json", **headers}
        )

    def call(self, path, **body):
        response = self.send_json(path, body)
        assert response.status_code == 200, response.text
        return response.json()

    def knows(self, word):
        return word in [each["token"] for each in self.call("/predict", k=1000)["predictions"]]

    def stats(self):
        return self.get("/stats").json()


@contextmanager
def serving(folder, lines=LINES, token=None, read_only=False, max_memory=None, port=0, **settings):
    """A client of a model whose file the server writes. Without `lines`, it resumes from that file."""
    lm = InfiniteMarkovModel(**settings)
    lm.learn_many(lines)
    live = LiveModel(lm, "notes", Checkpoint(folder / "notes.imm", lm), read_only, max_memory)
    with _client_of(live, token, port) as client:
        yield client


@contextmanager
def following(path):
    """A client of a server that only reads its file."""
    live = LiveModel(InfiniteMarkovModel.load(path), path.stem)
    live.follow_file()
    with _client_of(live) as client:
        yield client


@contextmanager
def _client_of(live, token=None, port=0):
    """The client has the served model as its `live` and `lm`."""
    server = uvicorn.Server(uvicorn.Config(create_app(live, token), log_level="warning", ws="none"))
    with closing(live), listen("127.0.0.1", port, token) as listener, Client(url_of(listener)) as client:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        client.live, client.lm = live, live.lm
        try:
            yield client
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def command(*arguments, **pipes):
    """A client of `imm serve`, with the `process`. That is killed at the end."""
    line = [sys.executable, "-m", "imm", "serve", "--port", "0", "--json", *map(str, arguments)]
    with subprocess.Popen(line, stdout=subprocess.PIPE, **pipes) as process:
        try:
            with Client(json.loads(process.stdout.readline())["url"]) as client:
                client.process = process
                yield client
        finally:
            process.kill()


def eventually(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def events_of(response):
    *events, done = (part.removeprefix("data: ") for part in response.text.split("\n\n")[:-1])
    assert done == "[DONE]"
    return list(map(json.loads, events))
