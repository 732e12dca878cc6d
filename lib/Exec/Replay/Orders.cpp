#include "Exec/Replay/Orders.h"

#include <algorithm>
#include <deque>
#include <functional>
#include <set>

namespace cuperf {
namespace {

using Kind = record::Event::Kind;

/// With more streams than this, several lag at a time.
constexpr uint32_t kStreamGroups = 8;

bool isWork(Kind kind) {
  return kind == Kind::Launch || kind == Kind::Copy || kind == Kind::Download ||
         kind == Kind::Upload || kind == Kind::Fill;
}

/// Work that lags runs only when the host waits for it, and all other work at once.
class Scheduler {
public:
  Scheduler(const Capture &capture, Ordering ordering,
            std::function<bool(const Capture::Step &)> lags)
      : capture_(capture), ordering_(ordering), lags_(std::move(lags)) {}

  std::vector<size_t> run() {
    for (size_t line = 0; line < capture_.steps.size(); ++line) {
      const Capture::Step &step = capture_.steps[line];
      if (step.kind == Kind::Free && step.async) {
        frees_.push_back(line);
      } else if (step.kind == Kind::Free) {
        while (!held_.empty())
          force(*held_.begin());
        freeWhatIsIdle();
        order_.push_back(line);
      } else if (isWork(step.kind) && !isHostsWrite(step)) {
        enqueue(line);
      } else if (!step.async || ordering_ == Ordering::Lenient || step.kind != Kind::Wait) {
        force(line);
      }
      freeWhatIsIdle();
    }
    while (!held_.empty())
      force(*held_.begin());
    freeWhatIsIdle();
    return order_;
  }

private:
  /// What the host stores in memory that it shares is there at once, and is in no stream.
  bool isHostsWrite(const Capture::Step &step) const {
    return step.kind == Kind::Upload &&
           capture_.buffers[step.target.buffer].memory != record::MemoryKind::Device;
  }

  bool lags(const Capture::Step &step) const {
    return lags_(step) && (ordering_ == Ordering::Strict ||
                           (step.kind != Kind::Upload && step.kind != Kind::Fill));
  }

  std::optional<size_t> obstacleOf(size_t line) const {
    for (const size_t earlier : capture_.steps[line].after)
      if (held_.contains(earlier))
        return earlier;
    return std::nullopt;
  }

  void enqueue(size_t line) {
    if (!lags(capture_.steps[line]) && !obstacleOf(line))
      return order_.push_back(line);
    held_.insert(line);
    for (const size_t earlier : capture_.steps[line].after)
      if (held_.contains(earlier))
        followers_[earlier].push_back(line);
  }

  /// Runs the line, and then whatever has only been waiting for it.
  void perform(size_t first) {
    held_.erase(first);
    for (std::deque<size_t> ready{first}; !ready.empty(); ready.pop_front()) {
      order_.push_back(ready.front());
      if (const auto entry = followers_.extract(ready.front()))
        for (const size_t line : entry.mapped())
          if (!lags(capture_.steps[line]) && !obstacleOf(line) && held_.erase(line))
            ready.push_back(line);
    }
  }

  void force(size_t goal) {
    held_.insert(goal);
    for (std::vector<size_t> path{goal}; !path.empty();)
      if (!held_.contains(path.back()))
        path.pop_back();
      else if (const auto obstacle = obstacleOf(path.back()))
        path.push_back(*obstacle);
      else
        perform(path.back());
  }

  /// A free that is only enqueued hurries nothing. `findEarlyFree` checks its own order.
  void freeWhatIsIdle() {
    for (; !frees_.empty() && (held_.empty() || *held_.begin() > frees_.front());
         frees_.pop_front())
      order_.push_back(frees_.front());
  }

  const Capture &capture_;
  Ordering ordering_;
  std::function<bool(const Capture::Step &)> lags_;
  std::vector<size_t> order_;
  std::set<size_t> held_;
  std::map<size_t, std::vector<size_t>> followers_;
  std::deque<size_t> frees_;
};

/// Adds the work that must be over before `line`, back to `earliest`.
void addPredecessors(const Capture &capture, size_t line, size_t earliest,
                     std::set<size_t> &found) {
  for (std::vector<size_t> rest{line}; !rest.empty();) {
    const std::vector<uint64_t> &after = capture.steps[rest.back()].after;
    rest.pop_back();
    for (const size_t earlier : after)
      if (earlier >= earliest && found.insert(earlier).second)
        rest.push_back(earlier);
  }
}

} // namespace

std::vector<std::vector<size_t>> laggingOrders(const Script &script, Ordering ordering) {
  const Capture &capture = script.capture;
  std::map<uint32_t, uint32_t> ranks;
  for (const Capture::Step &step : capture.steps)
    if (isWork(step.kind))
      ranks.try_emplace(step.stream, ranks.size());
  std::vector<std::vector<size_t>> orders;
  if (ranks.size() < 2 || capture.chosen)
    return orders;
  const auto add = [&](const std::function<bool(const Capture::Step &)> &lags) {
    std::vector<size_t> order = Scheduler(capture, ordering, lags).run();
    std::vector<size_t> work = order;
    std::erase_if(work, [&](size_t line) { return !isWork(capture.steps[line].kind); });
    if (!std::ranges::is_sorted(work))
      orders.push_back(std::move(order));
  };
  // Any two streams differ in some digit of their ranks, and so do not always lag together.
  for (uint32_t unit = 1; unit < ranks.size(); unit *= kStreamGroups)
    for (uint32_t digit = 0; digit < kStreamGroups && digit * unit < ranks.size(); ++digit)
      add([&](const Capture::Step &step) {
        return ranks[step.stream] / unit % kStreamGroups == digit;
      });
  // Streams that share a staging buffer are right as long as each runs in one piece.
  add([](const Capture::Step &step) { return step.kind == Kind::Launch; });
  return orders;
}

std::vector<std::vector<size_t>> overlappingLaunches(const Script &script) {
  constexpr size_t kLookBack = 16;
  const Capture &capture = script.capture;
  std::vector<std::vector<size_t>> pairs;
  std::set<std::tuple<std::string_view, std::string_view, size_t>> seen;
  std::set<std::pair<std::string, std::string>> neighbours;
  std::set<size_t> over;
  std::deque<size_t> recent;
  for (size_t line = 0; line < capture.steps.size() && !capture.chosen; ++line) {
    const Capture::Step &step = capture.steps[line];
    if (step.kind == Kind::Wait)
      addPredecessors(capture, line, 0, over);
    if (step.kind != Kind::Launch)
      continue;
    std::set<size_t> before;
    if (!recent.empty())
      addPredecessors(capture, line, recent.front(), before);
    for (const size_t other : recent) {
      if (over.contains(other) || before.contains(other))
        continue;
      size_t common = 0;
      for (const Script::Pointer &ours : script.pointers[line])
        for (const Script::Pointer &theirs : script.pointers[other])
          common +=
              ours.place.buffer == theirs.place.buffer && ours.place.offset == theirs.place.offset;
      // Neighbouring chunks of one buffer may overlap for some arguments only.
      if (seen.emplace(step.launch.kernel, capture.steps[other].launch.kernel, common).second ||
          (other == recent.back() && neighbours.size() < kLookBack &&
           neighbours.emplace(step.launch.kernel, join(script.neutralArguments(line), " ")).second))
        pairs.push_back({line, other});
    }
    recent.push_back(line);
    if (recent.size() > kLookBack)
      recent.pop_front();
  }
  return pairs;
}

std::optional<std::string> findEarlyFree(const Script &script) {
  const Capture &capture = script.capture;
  std::set<size_t> over;
  std::map<uint32_t, std::vector<size_t>> users;
  for (size_t line = 0; line < capture.steps.size() && !capture.chosen; ++line) {
    const Capture::Step &step = capture.steps[line];
    for (const uint32_t buffer : script.buffersOf(line))
      users[buffer].push_back(line);
    if (step.kind == Kind::Wait)
      addPredecessors(capture, line, 0, over);
    if (step.kind != Kind::Free || !step.async)
      continue;
    std::vector<size_t> &open = users[step.target.buffer];
    std::erase_if(open, [&](size_t user) { return over.contains(user); });
    std::set<size_t> before;
    if (!open.empty())
      addPredecessors(capture, line, open.front(), before);
    if (!std::ranges::all_of(open, [&](size_t user) { return before.contains(user); }))
      return script.buffers[step.target.buffer].label + " is freed while a stream may still use it";
  }
  return std::nullopt;
}

std::optional<std::string> findEarlyUse(const Script &script) {
  const Capture &capture = script.capture;
  // For each allocation that the host has not waited for, the lines that follow it.
  std::map<uint32_t, std::set<size_t>> followers;
  for (size_t line = 0; line < capture.steps.size() && !capture.chosen; ++line) {
    const Capture::Step &step = capture.steps[line];
    for (auto &[buffer, lines] : followers)
      if (std::ranges::any_of(step.after, [&](size_t earlier) { return lines.contains(earlier); }))
        lines.insert(line);
    for (const uint32_t buffer : script.buffersOf(line))
      if (followers.contains(buffer) && !followers[buffer].contains(line))
        return script.buffers[buffer].label +
               " is used by a stream that does not wait for its allocation";
    if (step.kind == Kind::Wait)
      std::erase_if(followers, [&](const auto &entry) { return entry.second.contains(line); });
    if (step.kind == Kind::Free)
      followers.erase(step.target.buffer);
    if (step.kind == Kind::Allocate && step.async)
      followers[step.target.buffer] = {line};
  }
  return std::nullopt;
}

std::vector<size_t> awaitedOrder(const Script &script) {
  const Capture &capture = script.capture;
  std::vector<size_t> order = script.programOrder();
  size_t awaited = order.size();
  while (awaited > 0 && !capture.chosen && capture.steps[awaited - 1].kind != Kind::Wait)
    --awaited;
  std::erase_if(order, [&](size_t line) {
    return line >= awaited && capture.steps[line].kind == Kind::Launch;
  });
  return order;
}

} // namespace cuperf
