#include "Core/Files.h"
#include "Exec/GpuTurn.h"
#include "Exec/Judge/Values.h"
#include "Exec/Replay/Snapshot.h"
#include "Exec/Replay/Surveyor.h"
#include "Exec/Statistics.h"
#include "Record/Event.h"
#include "Record/Fingerprint.h"
#include "Record/TurnRequests.h"
#include "Testing.h"

#include <atomic>
#include <bit>
#include <cmath>
#include <numeric>
#include <thread>

namespace cuperf {
namespace {

using Kind = ElementType::Kind;

template <class T> std::string bytesOf(const std::vector<T> &values) {
  return {reinterpret_cast<const char *>(values.data()), values.size() * sizeof(T)};
}

/// Times near 1 ms with 1% of jitter, and now and then a long delay.
Samples noisyTimes(Dice &dice, size_t count, double factor) {
  Samples times(count);
  for (double &time : times)
    time = factor * (1 + dice.between(0, 1000) / 1e5) * (dice.between(0, 19) == 0 ? 3 : 1);
  return times;
}

} // namespace

TEST_CASE("a GPU is shared by many, or timed by one") {
  const ScratchDirectory folder;
  const std::string lock = folder.path() + "/gpu";
  {
    const GpuTurn first(lock, GpuTurn::Use::Shared);
    const GpuTurn second(lock, GpuTurn::Use::Shared);
  }
  std::atomic<int> users = 0;
  std::atomic<int> disturbed = 0;
  const auto work = [&](GpuTurn::Use use) {
    for (int round = 0; round < 200; ++round) {
      const GpuTurn turn(lock, use);
      ++users;
      std::this_thread::yield();
      disturbed += use == GpuTurn::Use::Alone && users > 1;
      --users;
    }
  };
  {
    std::vector<std::jthread> threads;
    threads.reserve(6);
    for (int thread = 0; thread < 6; ++thread)
      threads.emplace_back(work, thread % 3 ? GpuTurn::Use::Shared : GpuTurn::Use::Alone);
  }
  CHECK(disturbed == 0);
}

TEST_CASE("a recorded program has the GPU only while it needs it") {
  const ScratchDirectory folder;
  const std::string lock = folder.path() + "/lock";
  const TurnKeeper keeper(lock, GpuTurn::Use::Shared, folder.path());
  static auto *const program = new record::TurnRequests(folder.path());
  for (int phase = 0; phase < 2; ++phase) {
    program->enter();
    program->leave(false);
    std::atomic<bool> isRunning = true;
    bool hasWaited = false;
    std::thread timer([&] {
      const GpuTurn turn(lock, GpuTurn::Use::Alone);
      hasWaited = !isRunning;
    });
    std::this_thread::sleep_for(std::chrono::milliseconds(150));
    program->enter();
    isRunning = false;
    program->leave(true);
    timer.join();
    CHECK(hasWaited);
  }
}

TEST_CASE("a kernel, many threads and one give the same fingerprint") {
  if (cpuBackend().absence())
    return;
  std::vector<uint64_t> words(1'100'000);
  std::iota(words.begin(), words.end(), 0);
  std::string bytes = bytesOf(words) + "end";
  CHECK(fingerprintOfAll(bytes) == record::fingerprintOf(bytes));
  bytes.erase(0, 8 * (words.size() - 1000));
  for (const Backend *backend : {&cpuBackend(), &cudaBackend()}) {
    if (backend->absence())
      continue;
    const auto device = backend->openDevice();
    const record::Address start = device->allocate(bytes.size());
    device->write(start, bytes.data(), bytes.size());
    Surveyor surveyor(*device);
    const Surveyor::Addresses range(words.back() - 20, words.back() - 11);
    const Surveyor::Result expected{record::fingerprintOf(bytes), 10};
    CHECK(surveyor.onDevice(start, bytes.size(), range) == expected);
    CHECK(surveyor.survey(start, bytes.size(), range) == expected);
  }
}

TEST_CASE("a list is sorted, and known in any order") {
  std::vector<uint32_t> elements(2'200'000);
  for (size_t index = 0; index < elements.size(); ++index)
    elements[index] = index * 1'000'003 % elements.size();
  std::string bytes = bytesOf(elements);
  const uint64_t before = unorderedFingerprint(bytes, 4);
  sortElements(bytes.data(), bytes.size(), 4);
  std::iota(elements.begin(), elements.end(), 0);
  std::string ascending = bytesOf(elements);
  CHECK((bytes != ascending));
  sortElements(ascending.data(), ascending.size(), 4);
  CHECK((bytes == ascending));
  CHECK(unorderedFingerprint(bytes, 4) == before);
  std::swap(bytes[4], bytes[9]);
  CHECK(unorderedFingerprint(bytes, 4) != before);
}

TEST_CASE("the median's interval is the sign test's") {
  Samples samples(20);
  std::iota(samples.begin(), samples.end(), 1);
  const Interval interval = medianInterval(samples, 0.95);
  CHECK(interval.low == 6);
  CHECK(interval.high == 15);
  CHECK(std::abs(interval.confidence - 0.9586) < 1e-4);
  CHECK(medianInterval({7}, 0.95).confidence == 0);
}

TEST_CASE("equal programs seldom differ, and 3% is found") {
  Dice dice;
  int claimed = 0;
  int found = 0;
  for (int trial = 0; trial < 200; ++trial) {
    Comparison comparison{.verdict = Verdict::Match, .timedByReplay = true};
    comparison.baseline.samples = noisyTimes(dice, 30, 1);
    comparison.candidate.samples = noisyTimes(dice, 30, 1);
    claimed += comparison.timesDiffer();
    comparison.candidate.samples = noisyTimes(dice, 30, 1.03);
    found += comparison.timesDiffer() && *comparison.speedup() < 1;
  }
  CHECK(claimed <= 2);
  CHECK(found >= 195);
}

TEST_CASE("a kernel's signature gives its buffers' types") {
  // void k<double>(const double *, float (*)[4], std::pair<int, float> *, __half2 *, unsigned *,
  // float)
  Strings names;
  for (const ElementType &type : pointeeTypes("_Z1kIdEvPKT_PA4_fPSt4pairIifEP7__half2Pjf"))
    names.push_back(type.name());
  CHECK(names == Strings{"double", "float", "bytes", "half", "int32", "bytes"});
  CHECK(pointeeTypes("plain_c_name").empty());
  CHECK(record::shortName("_Z1kIdEvPKT_PA4_fPSt4pairIifEP7__half2Pjf") == "k<double>");
}

TEST_CASE("contents give a type only where they look like numbers") {
  const auto kindOf = [](const std::string &bytes) { return typeOfContents(bytes, {}).kind; };
  CHECK(kindOf(bytesOf<float>({1.5F, -0.3F, 0, 7})) == Kind::Float);
  CHECK(kindOf(bytesOf<double>({1, 2, 3})) == Kind::Double);
  CHECK(kindOf(bytesOf<double>({0.1, 0.2, 0.3})) == Kind::Double);
  CHECK(kindOf(bytesOf<int>({1, -2, 300000, 4})) == Kind::Unknown);
  CHECK(kindOf(std::string(16, '\0')) == Kind::Unknown);
}

TEST_CASE("every finite half survives the round trip") {
  const ElementType half{Kind::Half, 2};
  int changed = 0;
  for (uint64_t bits = 0; bits < 0x10000; ++bits)
    changed += std::isfinite(half.valueOf(bits)) && half.bitsOf(half.valueOf(bits)) != bits;
  CHECK(changed == 0);
}

TEST_CASE("no tolerance excuses NaN, infinity or a struct's integer") {
  const ElementType single{Kind::Float, 4};
  const auto differing = [&](float wanted, float got, double tolerance) {
    return compareValues(bytesOf<float>({wanted}), bytesOf<float>({got}), single, {tolerance})
        .difference.count;
  };
  CHECK(differing(1, NAN, 1e30) == 1);
  CHECK(differing(NAN, 1, 1e30) == 1);
  CHECK(differing(INFINITY, 1, 1e30) == 1);
  CHECK(differing(INFINITY, -INFINITY, 1e30) == 1);
  CHECK(differing(NAN, -NAN, 0) == 0);
  CHECK(differing(0.0F, -0.0F, 0) == 1);
  CHECK(differing(0.0F, -0.0F, 1e-6) == 0);

  struct Best {
    float value;
    int index;
  };
  const std::string best = bytesOf<Best>({{2.5F, 1000000}});
  const ElementType guess = typeOfContents(best, {});
  CHECK(compareValues(best, bytesOf<Best>({{2.50001F, 1000000}}), guess, {0.01}).difference.count ==
        0);
  CHECK(compareValues(best, bytesOf<Best>({{2.5F, 1000001}}), guess, {0.01}).difference.count == 1);
}

TEST_CASE("one large number does not hide errors in its neighbours") {
  const std::string expected = bytesOf<float>({1e9F, 1.1F, 1.2F, 1.3F});
  const Difference difference = compareValues(expected, bytesOf<float>({1e9F, 1.11F, 1.5F, 1.3F}),
                                              {Kind::Float, 4}, allowanceFor({Kind::Float, 4}, 1))
                                    .difference;
  CHECK(difference.count == 2);
  CHECK(difference.first.index == 1);
  CHECK(difference.worst.index == 2);
}

TEST_CASE("a sensitive result excuses its own error, and leaves its neighbour's in doubt") {
  const ElementType single{Kind::Float, 4};
  const std::string expected = bytesOf<float>({1e9F, 1.1F, 5.0F, 1.3F});
  const std::string up = bytesOf<float>({1e9F + 128, 1.1000001F, 5.002F, 1.3F});
  const std::string down = bytesOf<float>({1e9F - 64, 1.0999998F, 4.999F, 1.3F});
  Allowance allowance = allowanceFor(single, 1);
  allowance.nudged = [&] { return std::vector<std::string_view>{up, down}; };
  const auto compare = [&](float second, float third, float fourth) {
    return compareValues(expected, bytesOf<float>({1e9F, second, third, fourth}), single,
                         allowance);
  };
  CHECK(compare(1.1F, 5.01F, 1.3F).difference.count == 0);
  CHECK(compare(1.2F, 5.0F, 1.3F).difference.count == 1);
  CHECK(compare(1.2F, 5.0F, 1.3F).doubtful == 1);
  CHECK(compare(1e6F, 5.0F, 1.3F).doubtful == 0);
}

TEST_CASE("neighbours excuse neither an integer among floats nor a zero among sentinels") {
  const ElementType single{Kind::Float, 4};
  const auto differing = [&](const std::vector<float> &wanted, size_t index, float got) {
    std::vector<float> actual = wanted;
    actual[index] = got;
    return compareValues(bytesOf(wanted), bytesOf(actual), single, allowanceFor(single, 1))
        .difference.count;
  };
  const float seven = std::bit_cast<float>(7), eight = std::bit_cast<float>(8);
  CHECK(differing({1.5F, 2.5F, 3.5F, seven}, 3, eight) == 1);
  CHECK(differing({1.5F, 2.5F, 3.5F, 1e-30F, seven}, 4, eight) == 0);
  CHECK(differing({0, 1e30F, 1e30F, 1e30F}, 0, 1) == 1);
}

} // namespace cuperf
