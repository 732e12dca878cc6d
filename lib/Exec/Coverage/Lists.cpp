#include "Exec/Coverage/Lists.h"

#include "Exec/Coverage/Accesses.h"

#include <algorithm>
#include <utility>

namespace cuperf {
namespace {

using Kind = record::Event::Kind;

/// A pointer among a kernel's parameters, or a variable, and a distance from there.
struct Anchor {
  std::string_view name;
  uint64_t at = 0, distance = 0;

  bool operator==(const Anchor &) const = default;
};

struct Appending {
  Anchor start, counter;
  size_t width = 0, counterWidth = 0;
};

bool mentions(const Statement &statement, std::string_view modifier) {
  return statement.name.find(modifier) != std::string_view::npos;
}

size_t widthOf(const Statement &access) {
  const auto type = emulator::parseType(access.name.substr(access.name.rfind('.') + 1));
  return (type ? type->bytes : 0) * (mentions(access, ".v4") ? 4 : mentions(access, ".v2") ? 2 : 1);
}

class AppendingFinder {
public:
  explicit AppendingFinder(const std::vector<Statement> &body) : body_(body) {
    for (const Statement &statement : body)
      for (const std::string_view result : resultsOf(statement))
        definitions_.emplace(result, &statement);
  }

  std::optional<Appending> run() {
    findDependents();
    std::vector<size_t> stores;
    // Where a total that atomics made is added. That must be the counter.
    std::vector<std::optional<Anchor>> totals;
    for (size_t index = 0; index < body_.size(); ++index) {
      const Statement &statement = body_[index];
      const std::string_view opcode = opcodeOf(statement);
      if (opcode == "call")
        return std::nullopt;
      if (!isOneOf(opcode, {"st", "atom", "red"}) || mentions(statement, ".shared"))
        continue;
      const size_t address = opcode == "atom";
      if (std::any_of(statement.operands.begin() + address + 1, statement.operands.end(),
                      [&](const Operand &value) { return depends(value); })) {
        if (opcode != "atom")
          return std::nullopt;
        totals.push_back(anchorOf(statement.operands[address]));
      }
      if (!depends(statement.operands[address]))
        continue;
      if (opcode != "st" || !mentions(statement, ".global") || !isAppending(statement))
        return std::nullopt;
      stores.push_back(index);
    }
    if (!found_ || std::ranges::count(totals, found_->counter) < std::ssize(totals) ||
        std::ranges::any_of(stores, [&](size_t store) { return storesAgain(store); }))
      return std::nullopt;
    return found_;
  }

private:
  /// What one address is the sum of.
  struct Terms {
    size_t width = 0;
    std::optional<Anchor> start;
    const Statement *counter = nullptr;
    /// Each element has a place of its own, and is no part of a longer record.
    bool countsOnes = false;
    std::set<std::pair<std::string_view, uint64_t>> seen;
  };

  bool depends(const Operand &operand) const {
    return std::ranges::any_of(namesIn(operand),
                               [&](std::string_view name) { return dependents_.contains(name); });
  }

  /// The registers that an atomic's result may reach.
  void findDependents() {
    bool isShared = false;
    for (bool grew = true; std::exchange(grew, false);)
      for (const Statement &statement : body_) {
        const bool usesShared = mentions(statement, ".shared");
        if (opcodeOf(statement) != "atom" && !(isShared && usesShared) &&
            std::ranges::none_of(sourcesOf(statement),
                                 [&](std::string_view name) { return dependents_.contains(name); }))
          continue;
        grew |= usesShared && !std::exchange(isShared, true);
        for (const std::string_view result : resultsOf(statement))
          grew |= dependents_.insert(result).second;
      }
  }

  const Statement *onlyDefinitionOf(std::string_view name) const {
    return definitions_.count(name) == 1 ? definitions_.find(name)->second : nullptr;
  }

  /// For an address that is the same in every thread.
  std::optional<Anchor> anchorOf(const Operand &operand, int depth = 0) const {
    constexpr int kMaxDepth = 8;
    if (operand.kind == Operand::Address && operand.items.size() == 1)
      return anchorOf(operand.items[0], depth);
    if (operand.kind != Operand::Name || depth > kMaxDepth)
      return std::nullopt;
    const Statement *definition = onlyDefinitionOf(operand.name);
    const bool isSum = definition && opcodeOf(*definition) == "add" &&
                       definition->operands[2].kind == Operand::Integer;
    std::optional<Anchor> anchor;
    if (!definitions_.contains(operand.name) && !operand.name.starts_with('%'))
      anchor = {operand.name};
    else if (!definition || definition->operands[0].kind != Operand::Name)
      return std::nullopt;
    else if (definition->name.starts_with("ld.param"))
      anchor = {definition->operands[1].items.at(0).name, definition->operands[1].items[0].value};
    else if (isSum || isOneOf(opcodeOf(*definition), {"mov", "cvta"}))
      anchor = anchorOf(definition->operands[1], depth + 1);
    if (anchor)
      anchor->distance += operand.value + (isSum ? definition->operands[2].value : 0);
    return anchor;
  }

  bool takeAtomic(const Statement &atomic, Terms &terms) const {
    if (!mentions(atomic, ".add") || mentions(atomic, ".f") || !anchorOf(atomic.operands[1]))
      return false;
    const Statement *named = onlyDefinitionOf(atomic.operands[2].name);
    const Operand &step =
        named && opcodeOf(*named) == "mov" ? named->operands[1] : atomic.operands[2];
    terms.countsOnes |= step.kind == Operand::Integer && step.value == 1;
    if (mentions(atomic, ".shared"))
      return true;
    const Statement *other = std::exchange(terms.counter, &atomic);
    return !other || anchorOf(other->operands[1]) == anchorOf(atomic.operands[1]);
  }

  /// A scalar in which a block keeps what the counter gave it.
  bool takeShared(const Statement &load, Terms &terms) const {
    const auto scalar = anchorOf(load.operands[1]);
    return scalar && std::ranges::all_of(body_, [&](const Statement &store) {
             return !store.name.starts_with("st.shared") || anchorOf(store.operands[0]) != scalar ||
                    take(store.operands[1], terms.width, terms);
           });
  }

  bool take(const Statement &statement, uint64_t scale, Terms &terms) const {
    const std::string_view opcode = opcodeOf(statement);
    const std::vector<Operand> &operands = statement.operands;
    const bool hasFactor = operands.size() > 2 && operands[2].kind == Operand::Integer;
    // What stands for no place, in a thread that has nothing to append.
    if (opcode == "mov" && operands[1].kind == Operand::Integer &&
        static_cast<int64_t>(operands[1].value) == -1)
      return definitions_.count(operands[0].name) > 1;
    if (isOneOf(opcode, {"mov", "cvt", "cvta", "shfl"}) && !mentions(statement, ".f"))
      return take(operands[1], scale, terms);
    if (isOneOf(opcode, {"add", "selp"}))
      return take(operands[1], scale, terms) && take(operands[2], scale, terms);
    if (isOneOf(opcode, {"mul", "mad"}) && hasFactor && !mentions(statement, ".hi"))
      return take(operands[1], scale * operands[2].value, terms) &&
             (opcode == "mul" || take(operands[3], scale, terms));
    if (opcode == "shl" && hasFactor && operands[2].value < 8)
      return take(operands[1], scale << operands[2].value, terms);
    if (scale != terms.width)
      return false;
    // A lane's rank among those that append.
    if (opcode == "popc")
      return terms.countsOnes = true;
    return opcode == "atom"
               ? takeAtomic(statement, terms)
               : statement.name.starts_with("ld.shared") && takeShared(statement, terms);
  }

  bool take(const Operand &operand, uint64_t scale, Terms &terms) const {
    if (operand.kind != Operand::Name || operand.value != 0 || scale > terms.width)
      return operand.kind == Operand::Integer && operand.value == 0;
    if (!terms.seen.emplace(operand.name, scale).second)
      return true;
    if (const auto anchor = anchorOf(operand))
      return scale == 1 && !std::exchange(terms.start, anchor);
    const auto [first, last] = definitions_.equal_range(operand.name);
    // A special register, such as %tid.x, has no definition either.
    return first == last ? operand.name.starts_with("%r")
                         : std::all_of(first, last, [&](const auto &definition) {
                             return take(*definition.second, scale, terms);
                           });
  }

  bool isAppending(const Statement &store) {
    Terms terms{widthOf(store)};
    if (store.operands[0].items.size() != 1 || !take(store.operands[0].items[0], 1, terms) ||
        !terms.start || !terms.counter || !terms.countsOnes || terms.width > 16)
      return false;
    const Appending own{*terms.start, *anchorOf(terms.counter->operands[1]), terms.width,
                        widthOf(*terms.counter)};
    const Appending other = std::exchange(found_, own).value_or(own);
    return std::tie(own.start, own.counter, own.width) ==
           std::tie(other.start, other.counter, other.width);
  }

  /// Whether a thread may append another element without asking for another place.
  bool storesAgain(size_t store) const {
    std::vector<bool> reached(body_.size());
    for (std::vector<size_t> starts{store + 1}; !starts.empty();) {
      size_t index = starts.back();
      for (starts.pop_back(); index < body_.size() && !reached[index]; ++index) {
        reached[index] = true;
        const Statement &statement = body_[index];
        const std::string_view opcode = opcodeOf(statement);
        if (opcode == "st" && !mentions(statement, ".shared") && depends(statement.operands[0]))
          return true;
        for (size_t label = 0; isOneOf(opcode, {"bra", "brx"}) && label < body_.size(); ++label)
          if (body_[label].kind == Statement::Label &&
              (opcode == "brx" || body_[label].name == statement.operands.at(0).name))
            starts.push_back(label);
        if (!statement.guard && isOneOf(opcode, {"atom", "shfl", "bar", "bra", "ret", "exit"}))
          break;
      }
    }
    return false;
  }

  const std::vector<Statement> &body_;
  std::multimap<std::string_view, const Statement *> definitions_;
  std::set<std::string_view> dependents_;
  std::optional<Appending> found_;
};

std::optional<record::Place> placeOf(const Anchor &anchor, const emulator::Function &kernel,
                                     const Script &script, size_t line) {
  for (const Script::Pointer &pointer : script.pointers[line])
    if (pointer.argument < kernel.parameters.size() &&
        kernel.parameters[pointer.argument].name == anchor.name && pointer.at == anchor.at)
      return record::Place{pointer.place.buffer, pointer.place.offset + anchor.distance};
  for (uint32_t buffer = 0; buffer < script.buffers.size(); ++buffer)
    if (const Capture::Buffer &variable = script.capture.buffers[buffer];
        variable.name == anchor.name && variable.image == script.capture.steps[line].image)
      return record::Place{buffer, anchor.distance};
  return std::nullopt;
}

bool liesWithin(const Script &script, const Script::List &list) {
  const auto holds = [&](record::Place place, size_t width) {
    const uint64_t size = script.capture.buffers[place.buffer].bytes;
    return place.offset < size && width <= size - place.offset;
  };
  return holds(list.start, list.width) && holds(list.counter, list.counterWidth);
}

void addList(Script &script, size_t line, const Script::List &list) {
  if (!liesWithin(script, list))
    return;
  script.lists[line] = list;
  script.buffers[list.start.buffer].listWidth = list.width;
}

} // namespace

void findLists(Script &baseline, int arch) {
  struct Kernel {
    const emulator::Function *function = nullptr;
    std::optional<Appending> appending;
  };
  std::map<uint32_t, PtxCode> images;
  std::map<std::pair<uint32_t, std::string_view>, Kernel> kernels;
  std::map<size_t, Script::List> lists;
  const std::vector<Capture::Step> &steps = baseline.capture.steps;
  for (size_t line = 0; line < steps.size(); ++line) {
    if (steps[line].kind != Kind::Launch)
      continue;
    const auto [image, isUnread] = images.try_emplace(steps[line].image);
    if (isUnread)
      image->second.add(baseline.capture.images[image->first], arch);
    const auto [entry, isNew] = kernels.try_emplace({image->first, steps[line].launch.kernel});
    auto &[function, appending] = entry->second;
    if (const auto routine = isNew ? image->second.findKernel(entry->first.second) : std::nullopt;
        routine && routine->function->body.find("atom") != std::string_view::npos)
      entry->second = {routine->function, AppendingFinder(image->second.bodyOf(*routine)).run()};
    if (!appending)
      continue;
    if (const auto start = placeOf(appending->start, *function, baseline, line),
        counter = placeOf(appending->counter, *function, baseline, line);
        start && counter)
      lists[line] = {*start, *counter, appending->width, appending->counterWidth};
  }
  Accesses accesses(baseline, arch);
  // A kernel that reads its list may put it in order.
  std::erase_if(lists, [&](const auto &entry) {
    const auto &[line, list] = entry;
    return list.start.buffer != list.counter.buffer &&
           accesses.of(line).read.contains(list.start.buffer);
  });
  // A kernel that appends in some other way may do so in an order of its own.
  for (size_t line = 0; line < steps.size() && !lists.empty(); ++line)
    if (steps[line].kind == Kind::Launch && !lists.contains(line))
      std::erase_if(lists, [written = accesses.of(line).written](const auto &entry) {
        return written.contains(entry.second.start.buffer) &&
               written.contains(entry.second.counter.buffer);
      });
  for (const auto &[line, list] : lists)
    addList(baseline, line, list);
}

void adoptLists(Script &candidate, const Script &baseline, int arch) {
  std::vector<Script::List> lists;
  for (auto [line, list] : baseline.lists) {
    const auto start = candidate.counterpartOf(baseline, list.start.buffer),
               counter = candidate.counterpartOf(baseline, list.counter.buffer);
    if (!start || !counter)
      continue;
    std::tie(list.start.buffer, list.counter.buffer) = std::tie(*start, *counter);
    if (std::ranges::count(lists, list) == 0)
      lists.push_back(list);
  }
  Accesses accesses(candidate, arch);
  for (size_t line = 0; line < candidate.capture.steps.size() && !lists.empty(); ++line) {
    if (candidate.capture.steps[line].kind != Kind::Launch)
      continue;
    const Footprint footprint = accesses.of(line);
    const auto isWritten = [&](record::Place place) {
      const bool isGiven =
          !candidate.capture.buffers[place.buffer].name.empty() ||
          std::ranges::any_of(candidate.pointers[line], [&](const Script::Pointer &pointer) {
            return pointer.place.buffer == place.buffer && pointer.place.offset <= place.offset;
          });
      return isGiven && (footprint.written.contains(place.buffer) || footprint.writesElsewhere);
    };
    // Of several lists in one buffer, the one that an argument points at.
    std::optional<std::pair<ptrdiff_t, Script::List>> best;
    for (const Script::List &list : lists)
      if (const ptrdiff_t named = std::ranges::count_if(candidate.pointers[line],
                                                        [&](const Script::Pointer &pointer) {
                                                          return pointer.place == list.start ||
                                                                 pointer.place == list.counter;
                                                        });
          isWritten(list.start) && isWritten(list.counter) && (!best || named > best->first))
        best = {named, list};
    if (best)
      addList(candidate, line, best->second);
  }
}

} // namespace cuperf
