#pragma once

#include "Emit/Printer.h"
#include "rewriters/Copy/Specialisation.h"

namespace cuperf {

/// Writes a specialised kernel, and the host function that stands for a launch of the original.
class Launcher {
public:
  Launcher(Specialisation &owner, const Launches &launches, const ir::SpecialisedKernel &kernel,
           bool runsSteps);

  /// Adds the text to the attempt, and returns the launcher's name.
  std::string write();

private:
  std::string templateHeader(Strings parameters, const Strings &last = {}) const;
  Strings deferConfiguredTypes(std::string &code);
  std::string templateArguments(Strings arguments) const;
  std::string parameterText(unsigned position, bool forKernel) const;
  std::string signature(const std::string &name);
  std::string kernelText(const std::string &name, Strings &arguments, Strings &forms);

  ir::Ref withTypedMacros(const ir::Ref &code) const;
  /// With the launcher's variables in 64 bits.
  ir::Ref onHost(const ir::Ref &code) const;
  std::string hostText(const ir::Ref &code) { return printer_.expression(onHost(code)); }
  std::string shapeText(const ir::Refs &sizes, const ir::Var &whole);
  std::string statementsText();
  Strings validityTests();
  std::string choiceText(const std::string &name, const Strings &arguments);
  std::string fallbackText();
  GeneratedRegion regionOf(const std::string &launcher) const;

  Specialisation &owner_;
  RewriteContext &context_;
  ir::Launch &launch_;
  const Launches &launches_;
  const ir::SpecialisedKernel &kernel_;
  const clang::FunctionDecl &written_;
  const bool runsSteps_;
  emit::Naming &names_;
  emit::Printer printer_;
  const ir::Var sharedBytes_, stream_, variant_, apart_;
  /// For each of the kernel's `int`s that the launcher computes, its own variable.
  std::map<ir::Var, ir::Var> wide_;
};

} // namespace cuperf
