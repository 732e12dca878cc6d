#pragma once

#include "Core/Cache.h"
#include "Core/Digest.h"
#include "Core/FilesRead.h"
#include "Core/Serialize.h"
#include "Frontend/CompileUnit.h"
#include "Pipeline/Request.h"

namespace cuperf {

/// All but its files that the parse of a unit depends on: program, flags, toolkit and environment.
std::string describeSetting(const CompileUnit &unit, const Request &request);

/// The result of `compute(inputs)`, or an earlier one for the same `question` whose inputs have not
/// changed. `compute` calls `FilesRead::spoil` for a result that may not come out the same again.
template <class Result, class Compute>
Result remembered(const Request &request, const std::string &question, const Compute &compute) {
  FilesRead inputs;
  if (!request.cache)
    return compute(inputs);
  const std::string key = digestOf(question);
  Result result;
  if (const auto entry = request.cache->load(key)) {
    ByteReader read(entry->bytes());
    read(inputs);
    if (inputs.areCurrent(*request.cache)) {
      read(result);
      return result;
    }
    inputs = {};
  }
  result = compute(inputs);
  request.cache->store(key, serialize(inputs, result));
  return result;
}

} // namespace cuperf
