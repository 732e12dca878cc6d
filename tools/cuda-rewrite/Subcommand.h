#pragma once

#include "Core/Error.h"
#include "Core/Registry.h"

#include <deque>
#include <memory>
#include <variant>

namespace cuperf {

/// An option as plain data, so that a command's file need not compile the parser's header.
struct OptionSpec {
  /// "-j,--jobs", or a name without dashes for what stands alone.
  std::string names;
  /// A list may be repeated or given with commas; a bool is a flag.
  std::variant<std::string *, Strings *, bool *, unsigned *, double *> target;
  std::string help;
  /// Shown in the help. FILE and DIR also choose what a shell completes.
  std::string valueName;
  Strings choices;
  /// The long name of an earlier option that cannot go with this one.
  std::string excludes;
  bool isRequired = false;
  /// What a shell offers, where other values are allowed too.
  Strings suggestions;
};

/// One run of a command. Its options point at its members.
class Invocation {
public:
  Invocation() = default;
  Invocation(const Invocation &) = delete;
  virtual ~Invocation() = default;

  /// Called first. Throws UserError for a result that could not be written, or not without loss.
  virtual void checkOutputs() const {}
  /// Returns the exit status; throws UserError for bad input.
  virtual int run() = 0;

  void add(OptionSpec option) { options.push_back(std::move(option)); }

  std::deque<OptionSpec> options;
  /// What follows `--`.
  Strings trailingArguments;
};

/// A command of cuda-rewrite. Each registers itself with `const Registered<Subcommand>`.
struct Subcommand {
  std::string_view name;
  std::string_view summary;
  /// One command line a line, for the help.
  std::string_view examples;
  std::unique_ptr<Invocation> (*create)();
};

template <class Type> std::unique_ptr<Invocation> create() { return std::make_unique<Type>(); }

template <class Entry> Strings registeredNames() {
  Strings names;
  for (const Entry &entry : Registered<Entry>::all())
    names.emplace_back(entry.name);
  return names;
}

} // namespace cuperf
