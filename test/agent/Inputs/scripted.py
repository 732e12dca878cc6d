"""Runs `cuda-rewrite agent` against a chat-completions server on loopback that follows a script."""

import http.server
import itertools
import json
import os
import subprocess
import tempfile
import threading
import unittest
from pathlib import Path

KEY = "test_key_0123456789"
SOURCE = (Path(__file__).parent / "app.cu").read_text()
SILENCE = "silence"


def raw(status, body, headers=None):
    return status, body if isinstance(body, str) else json.dumps(body), headers or {}


def reply(finish, **message):
    return raw(200, {"choices": [{"finish_reason": finish, "message": message}]})


def answer(text="Done.", finish="stop"):
    return reply(finish, content=text)


def error(status, headers=None, **fields):
    return raw(status, {"error": {"message": "trouble", **fields}}, headers)


def call(tool, **arguments):
    return {"type": "function", "function": {"name": tool, "arguments": json.dumps(arguments)}}


def calls(*items, finish="tool_calls"):
    return reply(finish, content=None, tool_calls=items)


def edit(old, new, summary="An edit.", file="app.cu"):
    return call("propose", summary=summary, file=file, old_text=old, new_text=new)


class Server(http.server.ThreadingHTTPServer):
    def __init__(self, script):
        super().__init__(("127.0.0.1", 0), Handler)
        self.script, self.requests, self.headers = list(script), [], []
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.headers.append({"path": self.path, **self.headers})
        length = int(self.headers.get("Content-Length", 0))
        self.server.requests.append(json.loads(self.rfile.read(length) or "{}"))
        step = self.server.script.pop(0) if self.server.script else raw(400, "the script is over")
        if step == SILENCE:
            self.rfile.read()  # Until the client hangs up.
            return
        status, body, headers = step
        self.send_response(status)
        for name, value in {"Content-Length": len(body.encode()), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        try:
            self.wfile.write(body.encode())
        except ConnectionError:
            pass

    do_GET = do_POST

    def log_message(self, *_):
        pass


class AgentTest(unittest.TestCase):
    """Each test has a project of its own, in `self.project`, with app.cu."""

    options = ["--cuda-path=none"]

    def setUp(self):
        self.outside = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.project = self.outside / "project"
        self.write("app.cu", SOURCE)

    def write(self, name, text):
        (self.project / name).parent.mkdir(parents=True, exist_ok=True)
        (self.project / name).write_text(text)

    def serve(self, *script):
        server = self.enterContext(Server(script))
        self.addCleanup(server.shutdown)
        return server

    def agent(self, *script, args=(), files=("app.cu",), status=0, env=None):
        """Sets `report`, `log`, `requests`, `sent` and the tools' `results`."""
        self.server = self.serve(*script)
        done = subprocess.run(
            ["cuda-rewrite", "agent", "--base-url", self.server.url, *self.options, *files, *args],
            cwd=self.project,
            env={**os.environ, "OPENAI_API_KEY": KEY, **(env or {})},
            capture_output=True,
            text=True,
        )
        self.report, self.log, self.requests = done.stdout, done.stderr, self.server.requests
        self.sent = json.dumps(self.requests)
        self.assertEqual(done.returncode, status, self.log)
        self.assertEqual(self.server.script, [], self.log)
        for text in (self.report.replace("\\", ""), self.log, self.sent):
            self.assertNotIn(KEY, text)
        messages = self.requests[-1]["messages"] if self.requests else []
        self.check_history(messages)
        self.results = [json.loads(m["content"]) for m in messages if m["role"] == "tool"]

    def check_history(self, messages):
        """What real servers insist on: valid calls, each answered at once, by a unique id."""
        pending, seen = [], set()
        self.assertNotIn(("tool", "user"), itertools.pairwise(m["role"] for m in messages))
        for message in messages:
            if message["role"] == "tool":
                self.assertEqual(message["tool_call_id"], pending.pop(0))
                continue
            self.assertEqual(pending, [])
            for made in message.get("tool_calls", []):
                self.assertIsInstance(json.loads(made["function"]["arguments"]), dict)
                self.assertTrue(made["id"] and made["id"] not in seen)
                seen.add(made["id"])
                pending.append(made["id"])
        self.assertEqual(pending, [])

    def use(self, *items, **options):
        """Makes the calls, eight to a turn, and returns their results."""
        turns = [calls(*items[at : at + 8]) for at in range(0, len(items), 8)]
        self.agent(*turns, answer(), **options)
        self.assertEqual(len(self.results), len(items))
        return self.results

    def assert_refused(self, cases, **options):
        results = self.use(*(made for made, _ in cases), **options)
        for (made, words), result in zip(cases, results, strict=True):
            self.assertIn(words, result.get("error", ""), made)

    def offered(self):
        return [tool["function"]["name"] for tool in self.requests[0]["tools"]]
