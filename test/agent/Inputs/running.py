import unittest

from scripted import KEY, SOURCE, AgentTest, call, edit

PADDED = edit("[kSide][kSide]", "[kSide][kSide + 1]", "Pads the tile, for 12x.")


class Running(AgentTest):
    options = ["--backend", "cpu"]

    def test_proposals_get_verdicts(self):
        right, wrong, idle, timed, loosened = self.use(
            PADDED,
            edit("= tile[threadIdx.x][threadIdx.y]", "= tile[threadIdx.y][threadIdx.x]"),
            edit("out[threadIdx.x] = 1", "out[threadIdx.x] = 2"),
            call("time", change="proposal-1"),
            call("validate", change="proposal-2", tolerance=1),
            args=["--run-proposals", "--patches", "patches"],
        )
        self.assertEqual(right["verdict"], "match")
        self.assertEqual(wrong["verdict"], "mismatch")
        self.assertEqual(idle["verdict"], "inconclusive")
        self.assertEqual(idle["kernels_not_launched"], ["spare"])
        self.assertIn("no GPU", timed["error"])
        self.assertIn("no argument 'tolerance'", loosened["error"])
        self.assertIn("Pads the tile, for (figure removed).", self.report)
        self.assertRegex(self.report, r"Verdict: mismatch.*\n\nThe diff is rejected")
        self.assertFalse((self.project / "patches/proposal-2.diff").exists())
        self.assertEqual((self.project / "app.cu").read_text(), SOURCE)

    def test_rewrites_run_without_proposals_or_the_key(self):
        seen = self.outside / "seen"
        build = (
            "{ env; cat app.cu /proc/$PPID/cmdline /proc/$PPID/environ; } >> $SEEN; "
            "nvcc app.cu -o app"
        )
        _, _, own, proposed, profile = self.use(
            call("rewrite", rewrite="pad-shared"),
            edit("[kSide][kSide]", "[kSide][kSide + 3]"),
            call("validate", change="rewrite-1"),
            call("validate", change="proposal-2"),
            call("profile"),
            args=["--api-key", KEY, "--build", build, "--run", "./app", "--profile"],
            # A sandbox would keep the build from telling what it saw.
            env={"COPY_OF_KEY": KEY, "SEEN": str(seen), "CUDA_BENCH_SANDBOX": "none"},
        )
        self.assertEqual(own["verdict"], "match")
        self.assertIn("not allowed", proposed["error"])
        self.assertEqual(profile["kernels"][0]["name"], "flip")
        self.assertIn("| flip | 1 | not timed |", self.report)
        children = seen.read_text(errors="replace")
        for text in ("--api-key", "COPY_OF_KEY", "[kSide + 1]"):
            self.assertTrue(text in children, text)
        for text in (KEY, "[kSide + 3]"):
            self.assertFalse(text in children, text)


unittest.main()
