#pragma once

#include "Core/Text.h"
#include "Emulator/Ptx/Syntax.h"

#include <deque>

namespace cuperf {

using emulator::Operand;
using emulator::Statement;

/// Units of PTX that may refer to one another.
class PtxCode {
public:
  struct Routine {
    const emulator::Unit *unit = nullptr;
    const emulator::Function *function = nullptr;

    auto operator<=>(const Routine &) const = default;
  };

  /// Adds the PTX of an image, or of a section of fat binaries. What cannot be read is left out.
  void add(std::string_view image, int arch);

  const std::deque<emulator::Unit> &units() const { return units_; }
  std::vector<Routine> kernels() const;
  std::optional<Routine> findKernel(std::string_view name) const;
  /// Without what reports a failed `assert`, which names its file and line and should never run.
  const std::vector<Statement> &bodyOf(Routine routine);
  /// These look in `from`, and then at what other units export.
  std::optional<Routine> findFunction(std::string_view name, const emulator::Unit *from) const;
  const emulator::Variable *findVariable(std::string_view name, const emulator::Unit *from) const;
  /// The kernel, and then every function that it may call.
  std::vector<Routine> closureOf(Routine kernel);

private:
  std::deque<emulator::Unit> units_;
  std::multimap<std::string_view, Routine> functions_;
  std::multimap<std::string_view, std::pair<const emulator::Unit *, const emulator::Variable *>>
      variables_;
  std::map<Routine, std::vector<Statement>> bodies_;
};

/// `ld` of `ld.global.f32`.
std::string_view opcodeOf(const Statement &statement);
std::vector<std::string_view> namesIn(const Operand &operand);
/// The registers that an operation writes, and the names that it reads.
std::vector<std::string_view> resultsOf(const Statement &statement);
std::vector<std::string_view> sourcesOf(const Statement &statement);
/// Text to add, by its offset.
using Insertions = std::multimap<size_t, std::string>;
/// With the null character that ends each unit of an image.
std::string textWith(const emulator::Unit &unit, const Insertions &insertions);
/// Demangled, and without what nvcc derives from the path of the file.
std::string stableName(std::string_view symbol);
/// Whether one of the texts is in the images, or in the PTX that they hold.
bool mentionsAny(const std::vector<std::string_view> &images, const Strings &texts, int arch);
/// The same for all instantiations of a kernel.
std::string templateNameOf(const std::string &symbol);

} // namespace cuperf
