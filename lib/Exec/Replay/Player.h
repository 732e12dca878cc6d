#pragma once

#include "Exec/Backend.h"
#include "Exec/Replay/Inputs.h"
#include "Exec/Replay/Outcome.h"
#include "Exec/Replay/Surveyor.h"

#include <functional>

namespace cuperf {

/// Plays a script on a device, as often as wanted, each time from fresh memory. Every buffer lies
/// between guard zones. Any call may throw DeviceError.
class Player {
public:
  /// Device code to load in place of some of the script's images.
  using Images = std::map<uint32_t, std::string>;

  /// What a launch left in the pages that it changed, when it ran on another device.
  struct Effect {
    struct Page {
      /// With zeros for the pointers.
      std::string bytes;
      std::map<size_t, record::Place> pointers;

      bool operator==(const Page &) const = default;
    };
    size_t line = 0;
    record::Progress progress = record::Progress::Unfinished;
    /// By buffer and offset.
    std::map<std::pair<uint32_t, uint64_t>, Page> pages;
  };

  Player(const Script &script, record::Device &device, Images images = {});
  ~Player();
  Player(const Player &) = delete;
  Player &operator=(const Player &) = delete;

  const Script &script() const { return script_; }
  /// An effect takes the place of its launch.
  Outcome play(const Inputs &inputs, const std::vector<size_t> &order,
               const Effect *effect = nullptr);
  /// For the plays from now on.
  void setInitialValue(uint32_t variable, std::string value);
  /// One that the script does not know keeps its value from play to play.
  std::string readVariable(uint32_t image, const std::string &name, size_t bytes);
  /// Stops before the first line for which `stops` holds.
  void playUntil(const Inputs &inputs, const std::function<bool(size_t line)> &stops,
                 const std::set<size_t> &leftOut = {});
  /// The milliseconds of each launch, copy and fill, with its line.
  std::vector<std::pair<size_t, double>> time(const Inputs &inputs, Stopwatch &stopwatch,
                                              bool cold);

  /// From within `playUntil` of `live`, which plays the same script: copies what the launches can
  /// reach to this player's device, and looks for a race there.
  record::Hazards findHazards(Player &live, const std::vector<size_t> &lines, double seconds);
  /// Likewise, but runs a sample of the launch's blocks.
  Effect findEffect(Player &live, size_t line, uint64_t threads, double seconds);

private:
  static size_t guardBytes(const Capture::Buffer &buffer);
  static std::string withoutGuards(const std::string &message);
  /// Returns the buffers that it copied.
  std::vector<uint32_t> copyReachable(Player &live, const std::vector<size_t> &lines);
  void apply(const Effect &effect);
  void begin(const Inputs &inputs);
  void releaseAll();
  void perform(size_t line);
  /// Calls `work` for the line, unless it repeats a launch that has been seen to change nothing.
  /// Returns whether it did.
  bool unlessIdle(size_t line, const std::function<void()> &work);
  uint64_t fingerprintOfMemory();
  /// Calls `work`, and sorts what that has appended to the list.
  void sortAppended(const Script::List &list, const std::function<void()> &work);
  /// Calls `work`, and puts the results of the first such play in place of its own.
  void pin(const Script::Pinned &launch, const std::function<void()> &work);
  Outcome glimpse(const std::vector<size_t> &order);
  /// Performs a line or its effect, for a play that has an outcome.
  bool observed(size_t line, const Effect *effect);
  record::Device::Module moduleOf(uint32_t image);
  void acquire(uint32_t buffer);
  void release(uint32_t buffer);
  void upload(size_t line);
  void fill(const Capture::Step &step);
  record::Launch relocated(size_t line) const;
  record::Address addressOf(record::Place place) const {
    return addresses_[place.buffer] + place.offset;
  }
  std::string read(record::Place place, size_t bytes, record::Rows rows = {});
  uint64_t fingerprintOf(uint32_t buffer);
  Observation observe(record::Place place, size_t bytes, record::Rows rows = {},
                      std::optional<uint64_t> given = {});
  std::string sampleOf(record::Place place, size_t bytes);
  std::string neutralised(std::string bytes, record::Place place) const;
  void checkGuards(uint32_t buffer, Outcome &outcome);

  const Script &script_;
  record::Device &device_;
  Images images_;
  std::map<uint32_t, record::Device::Module> modules_;
  std::map<uint32_t, std::string> initialValues_;
  std::vector<record::Address> addresses_;
  std::set<uint32_t> live_;
  record::AddressMap places_;
  Surveyor surveyor_;

  /// The repetition that the play is in.
  struct Run {
    size_t firstLine = SIZE_MAX, launches = 0;
    bool isIdle = false;
  };
  Run run_;
  /// The kernels whose repeated launches have changed memory in this play.
  std::set<std::string_view> restless_;
  std::map<size_t, std::vector<Observation>> givenToPinned_;

  const Inputs *inputs_ = nullptr;
  std::vector<Inputs::Counterpart> counterparts_;
  /// The fingerprint of what each buffer holds if no kernel has written it, where that is known.
  std::map<uint32_t, uint64_t> given_;
  /// Those of large buffers in which all bytes are alike.
  std::set<uint64_t> blanks_;
  bool observing_ = false;
};

} // namespace cuperf
