#include "Tune/Tuner.h"

#include "Core/Error.h"
#include "Core/Parallel.h"
#include "Exec/CacheFolder.h"
#include "Record/Hash.h"
#include "Tune/Evaluator.h"
#include "Tune/Strategy.h"

#include <algorithm>
#include <bit>
#include <thread>

namespace cuperf::tune {
namespace {

constexpr size_t kConfirmed = 3;
/// The more that are chosen at once, the less each has learnt from.
constexpr size_t kLearningBatch = 4;

/// The same on every machine that has the same sources.
std::string digestOf(const TuneRequest &request, const FileContents &sources) {
  const ComparisonRequest &program = request.program;
  Strings parts;
  for (const auto &[file, text] : sources)
    parts.push_back(record::digestOf(text));
  std::sort(parts.begin(), parts.end());
  for (const Parameter &parameter : request.parameters)
    parts.push_back(concat(parameter.name, "=", join(parameter.values, "\n")));
  for (const Strings &list :
       {request.constraints, program.compilerFlags, program.programArguments, program.sanitizers})
    parts.push_back(join(list, "\n"));
  parts.push_back(concat(program.reorder, " ", std::bit_cast<uint64_t>(program.tolerance), " ",
                         static_cast<int>(program.scope), " ", program.randomInputs,
                         program.findRaces, program.cold, program.ownTimers,
                         program.plan.untilFreed, " ", program.runs, " ", program.timeLimitSeconds,
                         " ", program.arch ? program.arch->name() : ""));
  return record::digestOf(join(parts, "\n\n"));
}

Space shardOf(Space space, const TuneRequest &request) {
  std::vector<Point> points;
  for (size_t index = request.shard - 1; index < space.points.size(); index += request.shards)
    points.push_back(space.points[index]);
  space.points = std::move(points);
  return space;
}

class Search {
public:
  explicit Search(const TuneRequest &request)
      : request_(request), whole_(request.parameters, request.constraints),
        space_(shardOf(whole_, request)), evaluator_(request.program, whole_, request.fresh),
        heading_{digestOf(request, evaluator_.sources()), evaluator_.backendName(),
                 evaluator_.gpu(),
                 request.shards > 1 ? concat(request.shard, "/", request.shards) : "",
                 whole_.points.size()},
        path_(!request.journal.empty()
                  ? request.journal
                  : concat(cacheFolder("journals"), "/",
                           record::digestOf(concat(heading_.search, heading_.backend, heading_.gpu,
                                                   heading_.shard))
                               .substr(0, 16),
                           ".jsonl")),
        journal_(path_, request.journal.empty() ? Journal::Owner::Cache : Journal::Owner::User,
                 heading_, request.fresh),
        goal_(std::min(request.budget > 0 ? request.budget : SIZE_MAX, space_.points.size())) {}

  Standings run() {
    resume();
    const std::string strategy = !request_.strategy.empty()                    ? request_.strategy
                                 : request_.budget > 0 || request_.seconds > 0 ? "learn"
                                                                               : "grid";
    const size_t jobs =
        request_.jobs > 0 ? request_.jobs : std::max(1U, std::thread::hardware_concurrency());
    while (results_.size() < goal_ && !isOutOfTime())
      tryPoints(choosePoints(
          strategy, space_, results_,
          std::min({goal_ - results_.size(), jobs, strategy == "learn" ? kLearningBatch : jobs}),
          request_.seed));
    confirmLeaders();
    Standings standings = rank({journal_.findings()});
    standings.notes.insert(standings.notes.end(), evaluator_.notes.begin(), evaluator_.notes.end());
    if (results_.size() < goal_)
      standings.notes.emplace_back(
          "the time limit ended the search; the same command goes on with it");
    if (resumed_ > 0)
      standings.notes.push_back(
          concat(counted(resumed_, "result"), " came from the journal; --fresh starts again"));
    return standings;
  }

private:
  bool isOutOfTime() const {
    return request_.seconds > 0 && std::chrono::steady_clock::now() - start_ >
                                       std::chrono::duration<double>(request_.seconds);
  }

  void take(size_t point, const Trial &trial) {
    results_[point] =
        trial.canWin() && trial.speedup > 0 ? std::optional(1 / trial.speedup) : std::nullopt;
    if (trial.canWin() && (!best_ || trial.speedup > best_->speedup))
      best_ = trial;
  }

  Trial evaluate(const Evaluator::Prepared &prepared, bool confirms) {
    Trial trial = evaluator_.evaluate(prepared, confirms);
    trial.build = prepared.build;
    journal_.add(trial);
    return trial;
  }

  /// A variant may read headers that no other does, so each has to be asked.
  void dropStaleTrials() {
    std::map<Settings, std::string> builds;
    std::vector<decltype(builds)::iterator> asked;
    for (const Trial &trial : journal_.findings().trials)
      if (!trial.build.empty() && !builds.contains(trial.settings))
        asked.push_back(builds.try_emplace(trial.settings).first);
    parallelFor(asked.size(), request_.jobs, [&](size_t index) {
      asked[index]->second = evaluator_.buildOf(asked[index]->first);
    });
    journal_.keepOnly(builds);
  }

  void resume() {
    dropStaleTrials();
    std::map<Settings, const Trial *> known;
    for (const Trial &trial : journal_.findings().trials)
      known.try_emplace(trial.settings, &trial);
    for (size_t point = 0; !known.empty() && point < space_.points.size(); ++point)
      if (const auto found = known.find(space_.settingsOf(space_.points[point]));
          found != known.end())
        take(point, *found->second);
    resumed_ = results_.size();
    request_.progress(
        concat("journal: ", path_,
               resumed_ > 0 ? concat(", resuming after ", counted(resumed_, "trial")) : ""));
  }

  void tryPoints(const std::vector<size_t> &points) {
    std::vector<Evaluator::Prepared> prepared(points.size());
    parallelFor(points.size(), request_.jobs, [&](size_t index) {
      prepared[index] = evaluator_.prepare(space_.settingsOf(space_.points[points[index]]));
    });
    for (size_t index = 0; index < points.size() && (index == 0 || !isOutOfTime()); ++index) {
      const Trial trial = evaluate(prepared[index], false);
      take(points[index], trial);
      request_.progress(concat(
          "[", results_.size(), "/", goal_, "] ", describe(trial.settings), ": ",
          describeResult(trial),
          best_ ? concat("; best so far ", describe(best_->settings), ": ", describeResult(*best_))
                : ""));
    }
  }

  /// Goes down the ranking until enough leaders have held up. A match whose build is not known may
  /// be stale, so it has to hold up again.
  void confirmLeaders() {
    std::vector<Trial> leaders;
    std::map<Settings, bool> held;
    for (const Trial &trial : journal_.findings().trials)
      if (trial.confirms && (!trial.build.empty() || !trial.canWin()))
        held[trial.settings] = trial.canWin();
      else if (!trial.confirms && trial.canWin() &&
               (trial.source == "measured" || (trial.verdict == "match" && trial.build.empty())))
        leaders.push_back(trial);
    std::stable_sort(leaders.begin(), leaders.end(),
                     [](const Trial &a, const Trial &b) { return a.speedup > b.speedup; });
    size_t confirmed = 0;
    for (size_t index = 0; index < leaders.size() && confirmed < (isOutOfTime() ? 1 : kConfirmed);
         ++index) {
      const Settings &settings = leaders[index].settings;
      if (!held.contains(settings)) {
        const Trial trial = evaluate(evaluator_.prepare(settings), true);
        held[settings] = trial.canWin();
        request_.progress(concat("afresh: ", describe(settings), ": ", describeResult(trial)));
      }
      confirmed += held[settings];
    }
  }

  const TuneRequest &request_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  Space whole_;
  Space space_;
  Evaluator evaluator_;
  Findings heading_;
  std::string path_;
  Journal journal_;
  size_t goal_;
  Results results_;
  std::optional<Trial> best_;
  size_t resumed_ = 0;
};

} // namespace

Standings search(const TuneRequest &request) { return Search(request).run(); }

void checkRequest(const TuneRequest &request) {
  const Space space(request.parameters, request.constraints);
  if (!isFile(request.program.baseline))
    throw UserError("no such file: ", request.program.baseline);
}

} // namespace cuperf::tune
