#pragma once

#include "Exec/Session.h"
#include "Tune/Journal.h"
#include "Tune/Knobs.h"
#include "Tune/Model.h"

namespace cuperf::tune {

/// Turns settings into trials, on one backend or the model.
class Evaluator {
public:
  /// What can be done for several variants at a time.
  struct Prepared {
    Settings settings;
    /// Null for the model.
    std::shared_ptr<Candidate> candidate;
    Estimate estimate;
    /// As `buildOf` gives it.
    std::string build;
  };

  /// Throws UserError for a program or a backend that cannot be tuned.
  /// With `fresh`, no program comes from the cache.
  Evaluator(const ComparisonRequest &program, const Space &space, bool fresh);

  std::string backendName() const { return backend_ ? backend_->name() : "model"; }
  std::string gpu() const { return backend_ ? backend_->gpu() : ""; }
  const FileContents &sources() const { return knobs_.sources(); }

  /// A digest of all that the variant and the source as it stands are built from.
  std::string buildOf(const Settings &settings) const;
  Prepared prepare(const Settings &settings) const;
  /// One at a time. Throws UserError where the baseline turns out to be no use.
  Trial evaluate(const Prepared &prepared, bool confirms);

  Strings notes;

private:
  std::optional<std::string> digestOf(const Variant &variant) const;
  std::string withBaseline(const std::optional<std::string> &digest) const;
  void startBaseline();

  const ComparisonRequest &program_;
  const Space &space_;
  /// Null for the model.
  const Backend *backend_;
  std::unique_ptr<Builder> builder_;
  Knobs knobs_;
  bool predicts_;
  bool fresh_;
  std::optional<std::string> baselineDigest_;
  std::optional<Session> session_;
  std::optional<Prepared> baseline_;
};

} // namespace cuperf::tune
