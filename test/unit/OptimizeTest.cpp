#include "Core/Json.h"
#include "Optimize/Report.h"
#include "Testing.h"

#include <algorithm>

namespace cuperf::optimize {
namespace {

/// How a variant behaves. Its kernel takes 1 ms before it.
struct Script {
  std::string name;
  double screened = 1;
  /// 0: as when screened.
  double afresh = 0;
  std::string parent;
  enum class Flaw { None, Wrong, Broken, Spills, Unreached, Races } flaw = Flaw::None;
};
using Flaw = Script::Flaw;

/// Kernels k0, k1, ... on a line each of one file. A variant adds a kernel after that line.
class ScriptedLab : public Lab {
public:
  explicit ScriptedLab(std::vector<std::vector<Script>> scripts) : scripts_(std::move(scripts)) {
    original.comparison.verdict = Verdict::Match;
    for (size_t index = 0; index < scripts_.size(); ++index) {
      const std::string name = concat("k", index);
      bundle.originals["a.cu"] += name + "\n";
      Kernel &kernel = bundle.kernels.emplace_back(Kernel{name, "a.cu", 1});
      original.kernels[name] = {1, 1, 1};
      original.comparison.work[name] = 1;
      for (const Script &script : scripts_[index])
        kernel.variants.push_back(
            {.name = script.name,
             .parent = script.parent,
             .rewrites = {{script.parent.empty() ? script.name : script.parent}},
             .addsKernel = true,
             .edits = {{"a.cu", index + 1, index + 1, script.name + "\n"}}});
    }
  }

  std::string gpu() const override { return device; }
  const Observation &baseline() const override { return original; }
  size_t width() const override { return cores; }
  void run(const std::vector<Experiment> &experiments, Rigour rigour,
           const std::function<bool(size_t, const Observation &)> &onResult) override {
    for (size_t index = 0; index < experiments.size(); ++index) {
      ++(rigour == Rigour::Screen ? screenings : validations);
      if (!onResult(index, observe(experiments[index].files.at("a.cu"), rigour)))
        return;
    }
  }

  Outcome search(const Budget &budget = {}, VariantSource *source = nullptr) {
    Journal journal(scratch.path() + "/journal", device, "", false);
    return optimize::search(bundle, *this, journal, budget, [](const std::string &) {}, source);
  }

  Bundle bundle;
  Observation original;
  std::string device = "Scripted GPU";
  bool replays = true;
  size_t cores = 2;
  int screenings = 0;
  int validations = 0;
  ScratchDirectory scratch;

private:
  void addTime(Timings &timings, const std::string &kernel, double milliseconds) const {
    constexpr size_t kSamples = 10;
    timings.samples.resize(device.empty() ? 0 : kSamples);
    timings.kernels.push_back({kernel, 1, milliseconds, std::vector(kSamples, milliseconds)});
    for (double &sample : timings.samples)
      sample += milliseconds;
  }

  Observation observe(const std::string &text, Rigour rigour) const {
    Observation seen{
        .comparison = {.verdict = Verdict::Match, .timedByReplay = replays && !device.empty()}};
    for (size_t index = 0; index < scripts_.size(); ++index) {
      Script ran{concat("k", index)};
      addTime(seen.comparison.baseline, ran.name, 1);
      for (const Script &script : scripts_[index])
        if (findWord(text, script.name) != std::string::npos && script.flaw != Flaw::Unreached)
          ran = script;
      addTime(seen.comparison.candidate, ran.name,
              rigour == Rigour::Screen || ran.afresh == 0 ? ran.screened : ran.afresh);
      seen.kernels[ran.name] = {1, 1};
      seen.comparison.work[ran.name] = ran.screened;
      seen.spills[ran.name] = ran.flaw == Flaw::Spills ? 400 : 0;
      seen.isBuilt &= ran.flaw != Flaw::Broken;
      if (ran.flaw == Flaw::Wrong || (ran.flaw == Flaw::Races && rigour == Rigour::Final))
        seen.comparison.verdict = Verdict::Mismatch;
    }
    return seen.isBuilt ? seen : Observation{false, {}, {}, {Verdict::Failed}};
  }

  std::vector<std::vector<Script>> scripts_;
};

std::string statuses(const Outcome &outcome, size_t kernel) {
  Strings all;
  for (const Attempt &attempt : outcome.kernels[kernel].attempts)
    all.push_back(attempt.status);
  return join(all, " ");
}

std::string patched(const ScriptedLab &lab, const Outcome &outcome) {
  return combine(lab.bundle, outcome.winners)["a.cu"];
}

TEST_CASE("optimize screens different kernels in one build, and combines the fastest") {
  ScriptedLab lab({{{"a", 0.5}, {"b", 0.25}}, {{"c", 0.1}, {"d", 0.5}}, {{"e", 1.5}}});
  const Outcome outcome = lab.search();
  CHECK(lab.screenings == 2);
  CHECK(patched(lab, outcome) == "k0\nb\nk1\nc\nk2\n");
  const Json results = Json::parse(renderResults(lab.bundle, outcome));
  CHECK(results["source"] == "measured");
  CHECK(std::abs(results["speedup"].get<double>() - 3 / 1.35) < 1e-9);
  CHECK(results["kernels"][0]["winner"]["speedup"] == 4);
  CHECK(results["kernels"][0]["winner"]["interval"]["low"] > 3.9);
  CHECK(results["kernels"][2]["winner"].is_null());
}

TEST_CASE("optimize blames a flaw on its variant alone") {
  const auto flawed = [](const char *name, Flaw flaw) { return Script{name, 0.1, 0, "", flaw}; };
  ScriptedLab lab({{flawed("a", Flaw::Wrong),
                    flawed("b", Flaw::Broken),
                    flawed("c", Flaw::Spills),
                    flawed("d", Flaw::Unreached),
                    {"e", 0.9}},
                   {{"f", 0.5}, {"g", 0.4}, {"h", 0.3}, {"i", 0.6}}});
  const Outcome outcome = lab.search();
  CHECK(statuses(outcome, 0) == "mismatch failed spills unreached valid");
  CHECK(statuses(outcome, 1) == "valid valid valid valid");
  CHECK(patched(lab, outcome) == "k0\ne\nk1\nh\n");
}

TEST_CASE("optimize reports the fresh measurement, and passes over a lucky leader") {
  ScriptedLab lab({{{"lucky", 0.1, 1}, {"steady", 0.25, 0.5}}});
  const Outcome outcome = lab.search();
  CHECK(statuses(outcome, 0) == "unconfirmed valid");
  CHECK(outcome.kernels[0].gain->speedup == 2);
}

TEST_CASE("optimize credits no kernel with another's gain on the program's own timer") {
  ScriptedLab lab({{{"a", 0.25}}, {{"b", 1}}, {{"c", 0.5}}});
  lab.replays = false;
  const Outcome outcome = lab.search();
  CHECK(patched(lab, outcome) == "k0\na\nk1\nk2\nc\n");
  CHECK(outcome.kernels[2].gain->speedup == 3 / 2.5);
}

TEST_CASE("optimize drops a winner that fails the last validation, and keeps the others") {
  ScriptedLab lab({{{"a", 0.1, 0, "", Flaw::Races}}, {{"b", 0.5}}});
  const Outcome outcome = lab.search();
  CHECK(statuses(outcome, 0) == "mismatch");
  CHECK(patched(lab, outcome) == "k0\nk1\nb\n");
}

TEST_CASE("optimize says when nothing was faster, or nothing could be validated") {
  ScriptedLab lab({{{"a", 0.995}, {"b", 2}}});
  CHECK(renderPatch(lab.bundle, lab.search()).empty());
  CHECK(renderConclusion(lab.search()).starts_with("Nothing was faster"));
  ScriptedLab racing({{{"a", 0.1}}});
  racing.original.comparison = {Verdict::Inconclusive, "the baseline races"};
  CHECK(racing.search().obstacle == "the baseline races");
  CHECK(racing.screenings == 0);
}

TEST_CASE("optimize tunes only the rewrites that come near the best") {
  ScriptedLab lab({{{"a", 0.2}, {"b", 0.9}, {"a1", 0.1, 0, "a"}, {"b1", 0.01, 0, "b"}}});
  const Outcome outcome = lab.search();
  CHECK(statuses(outcome, 0) == "valid valid valid untried");
  CHECK(patched(lab, outcome) == "k0\na1\n");
}

TEST_CASE("optimize tries edits in place only where no second kernel gains much") {
  ScriptedLab lab({{{"a", 0.1}, {"b", 0.05}}, {{"c", 0.5}, {"d", 0.25}}});
  for (Kernel &kernel : lab.bundle.kernels)
    kernel.variants[1].addsKernel = false;
  const Outcome outcome = lab.search();
  CHECK(statuses(outcome, 0) == "valid untried");
  CHECK(statuses(outcome, 1) == "valid valid");
}

TEST_CASE("optimize screens edits in place at once where cores are idle") {
  ScriptedLab lab({{{"a", 0.1}, {"b", 0.05}}});
  lab.bundle.kernels[0].variants[1].addsKernel = false;
  lab.cores = 4;
  CHECK(statuses(lab.search(), 0) == "valid valid");
}

TEST_CASE("optimize combines the leader with the other rewrites that did well") {
  ScriptedLab lab({{{"a", 0.5}, {"b", 0.8}, {"c", 2}, {"both", 0.3, 0, "a"}}});
  struct Source : VariantSource {
    void extend(Bundle &bundle, const Extension &extension) override {
      for (const auto &[leader, other] : extension.toCombine)
        if (const auto &variants = bundle.kernels[0].variants; variants.size() == 3)
          asked.push_back(variants[leader.variant].name + variants[other].name);
      bundle.kernels[0].variants.resize(4, combined);
    }
    bool prune(Bundle &, Pick, const std::set<std::string> &) override { return false; }
    KernelVariant combined;
    Strings asked;
  } source;
  source.combined = lab.bundle.kernels[0].variants.back();
  lab.bundle.kernels[0].variants.pop_back();
  const Outcome outcome = lab.search({}, &source);
  CHECK(source.asked == Strings{"ab"});
  CHECK(patched(lab, outcome) == "k0\nboth\n");
}

TEST_CASE("optimize lets a fusion stand for its kernels, until it falls") {
  for (const Flaw flaw : {Flaw::None, Flaw::Races}) {
    ScriptedLab lab({{{"a", 0.9}}, {{"fused", 0.1, 0, "", flaw}}});
    lab.bundle.kernels[1].variants[0].followers = {"k0"};
    CHECK(patched(lab, lab.search()) == (flaw == Flaw::None ? "k0\nk1\nfused\n" : "k0\na\nk1\n"));
  }
}

TEST_CASE("optimize turns to a small kernel once the large one is fast") {
  for (const auto &[large, small] : {std::pair(0.5, "untried"), {0.001, "valid"}}) {
    ScriptedLab lab({{{"a", large}}, {{"b", 0.5}}});
    lab.original.kernels["k0"].milliseconds = 1000;
    CHECK(statuses(lab.search(), 1) == small);
  }
}

TEST_CASE("optimize spends one try on launches that are too short to gain") {
  ScriptedLab lab({{{"a", 1}, {"a1", 1, 0, "a"}}});
  lab.original.kernels["k0"].launches = 1000;
  CHECK(statuses(lab.search(), 0) == "valid untried");
}

TEST_CASE("optimize tunes the runner-up when the leader's rewrite fails the validation") {
  const auto racing = [](const char *name, double time) {
    return Script{name, time, 0, time < 0.2 ? "a" : "", Flaw::Races};
  };
  ScriptedLab lab({{racing("a", 0.2),
                    racing("a1", 0.1),
                    racing("a2", 0.11),
                    racing("a3", 0.12),
                    {"b", 0.5},
                    {"b1", 0.4, 0, "b"}}});
  CHECK(patched(lab, lab.search()) == "k0\nb1\n");
}

TEST_CASE("optimize validates winners that share one build only once") {
  ScriptedLab lab({{{"a", 0.5}}, {{"b", 0.25}}});
  CHECK(patched(lab, lab.search()) == "k0\na\nk1\nb\n");
  CHECK(lab.validations == 1);
}

TEST_CASE("optimize gives a contested line to the costlier kernel") {
  ScriptedLab lab({{{"a", 0.1}, {"b", 0.5}}, {{"c", 0.5}}});
  lab.original.kernels["k1"].milliseconds = 5;
  lab.bundle.kernels[0].variants[0].edits.push_back({"a.cu", 0, 1, "k0 one\n"});
  lab.bundle.kernels[1].variants[0].edits.push_back({"a.cu", 0, 1, "k0 two\n"});
  const Outcome outcome = lab.search();
  CHECK(statuses(outcome, 0) == "collides valid");
  CHECK(patched(lab, outcome) == "k0 two\nb\nk1\nc\n");
}

TEST_CASE("optimize keeps to its budget, and resumes from a journal that was cut short") {
  ScriptedLab lab({{{"a", 0.5}, {"b", 0.25}, {"c", 0.1}}});
  CHECK(statuses(lab.search(parseBudget("2")), 0) == "valid valid untried");
  const std::string journal = readFile(lab.scratch.path() + "/journal");
  lab.scratch.write("journal", journal.substr(0, journal.size() - 5));
  const Outcome outcome = lab.search();
  CHECK(outcome.resumed == 1);
  CHECK(lab.screenings == 4);
  CHECK(patched(lab, outcome) == "k0\nc\n");
  lab.scratch.write("journal", journal.substr(0, 5));
  CHECK(lab.search().resumed == 0);
  CHECK(lab.search().resumed == 3);
  lab.device = "Another GPU";
  CHECK(lab.search({.seconds = -1}).trials == 0);
  CHECK(parseBudget("1.5m").seconds == 90);
  for (const char *bad : {"0", "-3", "2.5", "m", "10x"})
    CHECK_THROWS(parseBudget(bad));
}

TEST_CASE("optimize calls nothing measured without a GPU") {
  ScriptedLab lab({{{"a", 0.5}, {"b", 0.25}, {"c", 0.1, 0, "", Flaw::Wrong}}});
  lab.device.clear();
  const Outcome outcome = lab.search();
  CHECK(patched(lab, outcome) == "k0\nb\n");
  const std::string results = renderResults(lab.bundle, outcome);
  CHECK(Json::parse(results)["kernels"][0]["winner"]["source"] == "predicted");
  CHECK((results + renderSummary(lab.bundle, outcome)).find("measured") == std::string::npos);
}

TEST_CASE("a bundle's edits give back the rewritten text, byte for byte") {
  Dice dice;
  const auto randomText = [&] {
    const Strings lines = {"}\n", "\n", "caf\xE9\r\n", "\xC3\xA9\n", "x\n"};
    std::string text;
    for (int64_t count = dice.between(0, 8); count > 0; --count)
      text += lines[dice.between(0, 4)];
    return text;
  };
  const ScratchDirectory scratch;
  for (int round = 0; round < 50; ++round) {
    const std::string before = randomText(), after = randomText() + "end";
    const std::string file = scratch.write("a.cu", before);
    const KernelVariant variant{.edits = editsBetween(file, before, after)};
    const std::string stored =
        scratch.write("bundle", toText({{}, {{file, before}}, {{.variants = {variant}}}}));
    CHECK(combine(readBundle(stored), {{0, 0}}).at(file) == after);
  }
}

} // namespace
} // namespace cuperf::optimize
