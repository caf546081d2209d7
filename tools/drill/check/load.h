// tools/drill/check/load.h: clients that write, read, watch and cache while faults strike, and are
// judged as they go. docs/checkers.md says how.
//
//   auto load = Load::start(*kv, options, history);
//   auto save = load->begin_save();  /* take a backup */  load->end_save(save);
//   /* kill the server */
//   load->begin_going_back({.how = Setback::How::restore, .to = save});
//   /* restore, and start the server */
//   load->end_going_back();
//   load->finish();
//
// It need not be told of crashes, freezes, partitions or full disks, none of which may lose
// anything.
#pragma once
#include <memory>
#include <optional>

#include "api/kv/kv.h"
#include "tools/drill/check/history.h"

namespace keelson::drill {

struct LoadOptions {
  uint64_t seed = 0;
  std::string prefix = "/drill/";  // Nobody else may write under it.
  int writers = 4;                 // Each client is a thread.
  int readers = 2;
  int watchers = 2;  // Now and then they disconnect, and resume from their cursors.
  int caches = 2;
  int keys = 16;
  size_t value_bytes = 64;
  int rate = 400;  // The most writes in a second, and the most reads. Zero is no limit.
  // How long a server that is up may take to answer, or to bring a watcher up to date.
  std::chrono::milliseconds patience = std::chrono::seconds(30);
};

// Names the states that the store was in between `begin_save` and `end_save`.
enum class SavePoint : size_t {};

struct Setback {
  enum class How {
    restore,
    copy,    // A copy of the data directory is put back.
    rewind,  // The server runs throughout, and all of the prefix is rewound.
  };
  How how = How::restore;
  std::optional<SavePoint> to;  // Otherwise the latest state of an archive,
  // which may lack the writes of this much time before the last one.
  std::chrono::milliseconds max_loss = std::chrono::seconds(1);
  bool may_fail = false;  // It is interrupted, so the store may also be found as it was.
};

// For one thread at a time. Destroying it stops the clients, and waits for their calls to return.
class Load {
 public:
  // `kv` and `history` must outlive it. Give a remote `kv` a request timeout of a second or two.
  // Fails if the options are out of range, or the prefix cannot be read.
  [[nodiscard]] static Result<std::unique_ptr<Load>> start(Kv& kv, const LoadOptions& options,
                                                           History& history);
  virtual ~Load() = default;

  [[nodiscard]] virtual int64_t acknowledged() const = 0;  // Writes, so far.
  [[nodiscard]] virtual Revision revision() const = 0;     // The latest that a client has seen.

  // Call these around a backup or a copy, or around reading the revision or time to go back to.
  // Clients go on meanwhile.
  [[nodiscard]] virtual SavePoint begin_save() = 0;
  virtual void end_save(SavePoint point) = 0;

  // Call before a rewind, or before the server starts on older data; it may be up or down. Writers
  // and readers wait, and watchers keep their cursors.
  virtual void begin_going_back(const Setback& setback) = 0;
  // Call once the server serves. Judges what was lost, and lets the clients go on from there.
  [[nodiscard]] virtual Result<> end_going_back() = 0;

  // Compacts history up to the latest revision. Nobody else may, or watchers would seem to have
  // been cut off for no reason.
  [[nodiscard]] virtual Result<> compact() = 0;

  // Call with every fault lifted. Settles the writes in doubt, lets watchers catch up, compares all
  // with the store, stops, and gives `history` five verdicts: durability, linearizability,
  // revisions, watches and caches.
  virtual void finish() = 0;
};

}  // namespace keelson::drill
