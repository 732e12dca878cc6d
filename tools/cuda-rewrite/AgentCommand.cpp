#include "Agent/Prose.h"
#include "Agent/Review.h"
#include "Agent/Untrusted.h"
#include "Http/Http.h"
#include "Report/TextReport.h"
#include "tools/cuda-rewrite/WorkbenchCommand.h"

#include <algorithm>
#include <iostream>

namespace cuperf {
namespace {

constexpr const char *kOpenAiUrl = "https://api.openai.com/v1";
constexpr unsigned kMostTurns = 100;

class AgentCommand : public WorkbenchCommand {
public:
  AgentCommand() : WorkbenchCommand({"markdown", "json"}) {
    add({"--model", &endpoint_.model, "The model's name at the server", "NAME"});
    add({"--base-url", &endpoint_.baseUrl,
         "The server that gets your source (default: $OPENAI_BASE_URL, else OpenAI's)", "URL"});
    add({"--api-key", &givenKey_, "The server's key (default: $OPENAI_API_KEY)", "KEY"});
    add({"--mock", &isMock_, "Use no model and no network, and write the report from the plan"});
    add({"--max-turns", &maxTurns_, "The limit on the model's replies (default 16)", "N"});
    add({"--max-tokens", &endpoint_.maxTokens, "The limit on each (default: the server's)", "N"});
    add({"--request-timeout", &endpoint_.timeLimitSeconds, "The wait for each (default 600)",
         "SECONDS"});
    add({"--retries", &endpoint_.retries, "Further attempts after a passing failure (default 4)",
         "N"});
  }

  int run() override {
    const agent::ApiKey key(givenKey_);
    try {
      return review(key);
    } catch (const std::exception &error) {
      throw UserError(key.redacted(error.what()));
    }
  }

private:
  int review(const agent::ApiKey &key) {
    const agent::Log log = [&](const std::string &line) {
      std::string text = agent::displayable(key.redacted(line));
      std::ranges::replace(text, '\n', ' ');
      std::cerr << text << "\n";
    };
    std::optional<agent::ChatClient> client;
    if (!isMock_)
      client.emplace(completedEndpoint(key), key, log);
    agent::Workbench workbench(terms());
    std::cerr << key.redacted(renderProblems(workbench.unconfinedAnalysis(), coloursMessages()));
    requireWork(workbench, log);
    makePatchFolder();
    if (workbench.terms().target)
      log("building and capturing the original");
    workbench.runOriginal();

    agent::Toolbox tools(workbench, key, log);
    std::optional<agent::Dialogue> dialogue;
    if (client) {
      log("sending the analysis, and the sources that the model asks for, to " +
          publicPartOf(endpoint_.baseUrl));
      dialogue = agent::converse(*client, tools, maxTurns_, log);
      // A key may have come in two parts of an answer.
      dialogue->answer = key.redacted(dialogue->answer);
      for (const std::string &diff : agent::diffsIn(dialogue->answer))
        tools.call("propose", {{"summary", "A diff from the commentary."}, {"diff", diff}});
    } else {
      log("--mock: no model is used, and nothing is sent");
      tools.call("plan", Json::object());
      tools.call("rewrite", Json::object());
    }
    for (const agent::Change &change : workbench.changes())
      if (!change.comparison && workbench.mayRun(change)) {
        log("validating " + change.id);
        workbench.validate(change.id);
      }
    const agent::Review review{workbench, workbench.plan(), tools, dialogue, endpoint_};
    write(review, key);
    if (review.dialogue && review.dialogue->ending == agent::Dialogue::Ending::ServerFailed)
      throw UserError(review.shortfall(), "; the report has what was found until then");
    if (!review.isComplete())
      log("the commentary is incomplete: " + review.shortfall());
    return statusOf(workbench.unconfinedAnalysis(), !review.isComplete());
  }

  const agent::Endpoint &completedEndpoint(const agent::ApiKey &key) {
    if (maxTurns_ == 0 || maxTurns_ > kMostTurns)
      throw UserError("--max-turns must be from 1 to ", kMostTurns);
    if (const char *inherited = std::getenv("OPENAI_BASE_URL");
        inherited && endpoint_.baseUrl.empty())
      endpoint_.baseUrl = inherited;
    if (!endpoint_.baseUrl.empty())
      return endpoint_;
    if (key.isEmpty() || endpoint_.model.empty())
      throw UserError("give --model with --api-key or OPENAI_API_KEY, or --base-url for a server "
                      "of your own, or --mock to use no model");
    endpoint_.baseUrl = kOpenAiUrl;
    return endpoint_;
  }

  static void requireWork(const agent::Workbench &workbench, const agent::Log &log) {
    const Analysis &all = workbench.unconfinedAnalysis();
    requireAnalysed(all);
    const size_t withheld = all.kernels.size() - workbench.analysis().kernels.size();
    const std::string why = concat(" in hidden files, or outside ", workbench.sources().root(),
                                   "; --root names the project's folder");
    if (workbench.analysis().kernels.empty())
      throw UserError(withheld > 0 ? "all kernels are" + why : "there is no kernel to review");
    if (withheld > 0)
      log(concat("left out: ", counted(withheld, "kernel"), why));
  }

  void write(const agent::Review &review, const agent::ApiKey &key) const {
    Json json = toJson(review);
    key.redact(json);
    emit(format == "json" ? toText(json) : key.redacted(renderMarkdown(review)));
    FileContents patches;
    for (const agent::Change &change : review.workbench.changes())
      if (!patchFolder.empty() && !change.isRejected())
        patches[concat(patchFolder, "/", change.id, ".diff")] = change.diff;
    writeOutputs(patches, Output::Report);
  }

  agent::Endpoint endpoint_;
  std::string givenKey_;
  unsigned maxTurns_ = 16;
  bool isMock_ = false;
};

const Registered<Subcommand> command{{
    "agent",
    "Have a language model review the kernels with these tools, and write a report",
    "cuda-rewrite agent -p build --model NAME -o report.md\n"
    "cuda-rewrite agent sgemm.cu --base-url http://localhost:8080/v1 --args 512 --profile\n"
    "cuda-rewrite agent -p build --mock",
    create<AgentCommand>,
}};

} // namespace
} // namespace cuperf
