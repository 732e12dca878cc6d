// The parts of a second kernel's text that speak for all instantiations, units and targets.
#pragma once

#include "Core/TextEdit.h"

namespace cuperf {

/// They stand for the region's opening comment, and for the test of the configuration.
constexpr std::string_view kOpenComment = "// the_comment_that_is_left_open";
constexpr std::string_view kOpenTests = "the_tests_that_are_left_open";

void merge(OpenCopy &copy, const OpenCopy &other);
/// Writes what was left open into the edits.
void complete(EditSet &edits, const OpenCopy &copy);

/// A launcher's declaration, marked as generated.
std::string declarationText(const std::string &launcher, const std::string &declaration);

} // namespace cuperf
