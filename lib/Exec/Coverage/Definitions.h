#pragma once

#include "Exec/Coverage/Revision.h"

#include <functional>
#include <map>
#include <set>

namespace cuperf {

/// Offsets in each text.
using Uses = std::map<const RevisedText *, std::set<size_t>>;
using HasCode = std::function<bool(const RevisedText &, int firstLine, int lastLine)>;

/// A macro, constant, type or folded function has no instruction of its own, so a change to it
/// runs where it is used, directly or through others.
Uses usesOfChangedDefinitions(const std::vector<RevisedText> &texts, const HasCode &hasCode);
/// Whether the data members or the alignment of a class have changed.
bool movesMembers(const std::vector<Revision> &revisions);

} // namespace cuperf
