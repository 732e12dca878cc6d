import json
import unittest

from scripted import KEY, SILENCE, AgentTest, answer, call, calls, error, raw, reply

SOON = {"retry-after-ms": "1"}


class Requests(AgentTest):
    def test_model_key_and_path(self):
        proxy = self.serve()
        self.agent(
            answer("Pad the tile."),
            args=["--model", "small", "--api-key", "another-key", "-o", "report.md"],
            env={"http_proxy": proxy.url, "no_proxy": "", "NO_PROXY": ""},
        )
        self.assertEqual(self.requests[0]["model"], "small")
        self.assertEqual(self.server.headers[0]["path"], "/v1/chat/completions")
        self.assertEqual(self.server.headers[0]["Authorization"], "Bearer another-key")
        self.assertEqual(proxy.requests, [])
        self.assertIn("> Pad the tile.", (self.project / "report.md").read_text())

    def test_bad_input_sends_nothing(self):
        for args, words in [
            (["-o", "absent/report.md"], "cannot write"),
            (["-o", "app.cu"], "would replace a source"),
            (["--max-turns", "0"], "from 1 to 100"),
            (["--api-key", "two\nlines"], "no HTTP header"),
            (["app.cu", "--run-proposals"], "give --run"),
        ]:
            self.agent(args=args, status=2)
            self.assertIn(words, self.log)
            self.assertEqual(self.requests, [])

    def test_unsupported_parameters(self):
        refusals = [error(400, param=name) for name in ("max_tokens", "tool_choice")]
        self.agent(*refusals, answer(), args=["--max-tokens", "99"])
        self.assertNotIn("tool_choice", self.requests[2])
        self.assertEqual(self.requests[0]["max_tokens"], 99)
        self.assertEqual(self.requests[1]["max_completion_tokens"], 99)
        self.assertNotIn("max_tokens", self.requests[1])

    def test_tools_need_reasoning_off(self):
        self.agent(error(400, message="Set reasoning_effort to 'none' to use tools."), answer())
        self.assertEqual([r.get("reasoning_effort") for r in self.requests], [None, "none"])


class Failures(AgentTest):
    def test_passing_failures_are_retried(self):
        self.agent(
            error(429, {"Retry-After": "0.05"}, code="rate_limit_exceeded"),
            raw(502, "<html>Bad gateway</html>", SOON),
            raw(200, '{"choices": [', {"Content-Length": 99, **SOON}),
            raw(200, "[" * 100000, SOON),
            raw(200, {"error": {"code": 503}}, SOON),
            answer(),
            args=["--retries", "5"],
        )
        self.assertIn("status 429: trouble; trying again in 0.05 s", self.log)
        self.assertEqual(self.requests, self.requests[:1] * 6)

    def test_backoff_grows_and_ends(self):
        self.agent(*[error(500)] * 3, args=["--retries", "2"], status=2)
        self.assertRegex(self.log, r"again in 0\.[345].*\n.*again in (0\.[789]|1 ).*\n.*3 attempts")

    def test_time_out(self):
        self.agent(SILENCE, args=["--request-timeout", "0.5", "--retries", "0"], status=2)
        self.assertIn("timed out", self.log)

    def test_lasting_failures_are_not_retried(self):
        earlier = "# CUDA performance review\n\n| Kernel |\n"
        self.write("report.md", earlier)
        for step, words in [
            (error(429, type="insufficient_quota"), "quota is spent"),
            (error(429, code="project_spend_limit_exceeded"), "quota is spent"),
            (error(429, {"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}), "try again later"),
            (error(500, {"x-should-retry": "false", "x-request-id": "r7"}), "(request r7)"),
            (error(401, message=f"{KEY} is wrong\x1b[2J"), "(redacted) is wrong?[2J"),
            (error(429, message="Request too large for this model"), "context is too small"),
            (error(400, code="context_length_exceeded"), "context is too small"),
            (raw(200, " " * (5 << 20)), "larger than 4 MiB"),
        ]:
            self.agent(step, args=["-o", "report.md"], status=2)
            self.assertIn(words, self.log)
            self.assertEqual(len(self.requests), 1)
        self.assertEqual((self.project / "report.md").read_text(), earlier)

    def test_redirect_is_not_followed(self):
        other = self.serve()
        self.agent(raw(307, "", {"Location": f"{other.url}?token=private"}), status=2)
        self.assertIn(f"redirects to {other.url};", self.log)
        self.assertEqual(other.requests, [])

    def test_late_failure_keeps_the_work(self):
        self.agent(calls(call("rewrite")), error(403), status=2)
        self.assertIn("**The commentary is incomplete:**", self.report)
        self.assertIn("### rewrite-1", self.report)

    def test_full_context_drops_old_results(self):
        read = calls(call("read_source", file="app.cu"))
        self.agent(read, read, error(500, type="exceed_context_size_error"), answer())
        self.assertIn("dropped", self.results[0])
        self.assertIn("text", self.results[1])


class Replies(AgentTest):
    def test_malformed_calls(self):
        def function(**fields):
            return {"id": "same", "function": fields}

        self.assert_refused(
            [
                (function(name="analyze", arguments='{"kernel": '), "not a valid JSON object"),
                (function(name="analyze", arguments="[1]"), "not a valid JSON object"),
                (function(name=7), "no such tool"),
                (None, "no such tool"),
                (call("shell", command="true"), "no such tool"),
                (call("rewrite", allow="assume"), "no argument 'allow'"),
                (call("rewrite", rewrite="magic"), "must be one of"),
                (call("analyze", kernel=[1]), "must be a string"),
                (call("analyze", kernel="absent"), "no such kernel"),
                (call("read_source", file="app.cu", first_line=-1), "whole number"),
                (call("read_source", file="app.cu", first_line=99), "no such lines"),
                (call("propose"), "summary is required"),
            ]
        )

    def test_dialects(self):
        first = {"function": {"name": "gpu", "arguments": {"name": "H100"}}, "extra_content": "x"}
        second = {"function": {"name": "analyze", "arguments": ""}}
        self.agent(
            reply("stop", tool_calls=[first, second], reasoning_content="why"),
            answer([{"type": "text", "text": "<think>hidden</think>Shown."}]),
        )
        self.assertEqual(self.results[0]["arch"], "sm_90")
        self.assertEqual(self.results[1]["kernels"][0]["name"], "flip")
        echo = self.requests[1]["messages"][2]
        self.assertEqual(echo["reasoning_content"], "why")
        self.assertEqual(echo["tool_calls"][0]["extra_content"], "x")
        self.assertIn("> Shown.", self.report)

    def test_cut_off(self):
        self.agent(
            calls(call("rewrite"), finish="length"), answer("Pad th", "length"), answer("e tile.")
        )
        self.assertIn("cut off", self.results[0]["error"])
        self.assertNotIn("## Changes", self.report)
        self.assertIn("> Pad the tile.", self.report)

    def test_no_answer(self):
        for script, words in [
            ([answer("On ", "length")] * 3, "cut off"),
            ([answer("")] * 3, "were empty"),
            ([reply("stop", refusal="No.")], "refused"),
            ([answer(None, "content_filter")], "refused"),
        ]:
            self.agent(*script, status=1)
            self.assertRegex(self.report, f"incomplete:.*{words}")
            self.assertIn("cuda-bank-conflict", self.report)

    def test_limits(self):
        many = calls(*[call("read_source")] * 50)
        self.agent(many, many, args=["--max-turns", "2", "--format", "json"], status=1)
        self.assertEqual(["error" in result for result in self.results], [False] * 8 + [True] * 24)
        self.assertEqual(
            [request.get("tool_choice") for request in self.requests], ["required", "none"]
        )
        self.assertIn("after 2 turns", json.loads(self.report)["incomplete"])


unittest.main()
