#include "Exec/Replay/Surveyor.h"

#include "Core/Device.h"
#include "Core/Text.h"
#include "Exec/Replay/Snapshot.h"
#include "Record/Fingerprint.h"

#include <algorithm>
#include <utility>

namespace cuperf {
namespace {

/// `record::fingerprintOf`.
constexpr const char *kSurveyKernel = R"(
.address_size 64
.visible .entry survey(.param .u64 p_start, .param .u64 p_words, .param .u64 p_lowest,
                       .param .u64 p_highest, .param .u64 p_sums) {
  .reg .u64 start, words, lowest, highest, sums, index, stride, word, value, other, sum, count;
  .reg .u32 a, b, c;
  .reg .pred done, above, within;
  ld.param.u64 start, [p_start];
  ld.param.u64 words, [p_words];
  ld.param.u64 lowest, [p_lowest];
  ld.param.u64 highest, [p_highest];
  ld.param.u64 sums, [p_sums];
  mov.u32 a, %ctaid.x;
  mov.u32 b, %ntid.x;
  mov.u32 c, %tid.x;
  mad.lo.u32 a, a, b, c;
  cvt.u64.u32 index, a;
  mov.u32 a, %nctaid.x;
  mul.wide.u32 stride, a, b;
  mov.u64 sum, 0;
  mov.u64 count, 0;
again:
  setp.ge.u64 done, index, words;
  @done bra finish;
  mad.lo.u64 other, index, 8, start;
  ld.global.u64 word, [other];
  setp.ge.u64 above, word, lowest;
  setp.le.and.u64 within, word, highest, above;
  @within add.u64 count, count, 1;
  add.u64 other, index, 1;
  mad.lo.u64 value, other, 0x9E3779B97F4A7C15, word;
  shr.u64 other, value, 30;
  xor.b64 value, value, other;
  mul.lo.u64 value, value, 0xBF58476D1CE4E5B9;
  shr.u64 other, value, 27;
  xor.b64 value, value, other;
  mul.lo.u64 value, value, 0x94D049BB133111EB;
  shr.u64 other, value, 31;
  xor.b64 value, value, other;
  add.u64 sum, sum, value;
  add.u64 index, index, stride;
  bra again;
finish:
  red.global.add.u64 [sums], sum;
  setp.ne.u64 within, count, 0;
  @within red.global.add.u64 [sums+8], count;
  ret;
})";
constexpr uint32_t kSurveyThreads = 256;
constexpr uint64_t kMostSurveyBlocks = 1024;

Surveyor::Result surveyOnHost(std::string_view bytes, Surveyor::Addresses addresses) {
  Surveyor::Result result{fingerprintOfAll(bytes)};
  for (size_t at = 0; addresses.first <= addresses.second && at + 8 <= bytes.size(); at += 8) {
    record::Address word = 0;
    std::memcpy(&word, &bytes[at], sizeof word);
    result.addresses += word >= addresses.first && word <= addresses.second;
  }
  return result;
}

} // namespace

void Surveyor::close() {
  if (sums_)
    device_.release(std::exchange(sums_, 0));
  if (module_)
    device_.unload(std::exchange(module_, nullptr));
}

Surveyor::Result Surveyor::survey(record::Address start, size_t bytes, Addresses addresses) {
  const char *host = device_.expose(start, bytes);
  return host ? surveyOnHost({host, bytes}, addresses) : onDevice(start, bytes, addresses);
}

Surveyor::Result Surveyor::onDevice(record::Address start, size_t bytes, Addresses addresses) {
  constexpr int kOldestArch = 75;
  if (!module_) {
    const int arch = installedDevice() ? installedDevice()->arch.number : kOldestArch;
    module_ = device_.load(
        concat(".version 7.0\n.target sm_", std::min(arch, kOldestArch), kSurveyKernel, '\0'));
    sums_ = device_.allocate(sizeof(Result));
  }
  const uint64_t words = bytes / 8;
  const auto blocks =
      static_cast<uint32_t>(std::min(words / kSurveyThreads + 1, kMostSurveyBlocks));
  record::Launch launch{"survey", {{blocks, 1, 1}, {kSurveyThreads, 1, 1}}};
  for (const uint64_t argument : {start, words, addresses.first, addresses.second, sums_})
    launch.arguments.emplace_back(reinterpret_cast<const char *>(&argument), sizeof argument);
  device_.fill(sums_, 0, sizeof(Result));
  device_.launch(module_, launch);
  Result result;
  device_.read(&result, sums_, sizeof result);
  if (std::string tail(bytes % 8, '\0'); !tail.empty()) {
    device_.read(tail.data(), start + 8 * words, tail.size());
    result.fingerprint += record::fingerprintOf(tail, words);
  }
  return result;
}

} // namespace cuperf
