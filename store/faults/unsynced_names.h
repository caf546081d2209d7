// store/faults/unsynced_names.h: what a power cut can do to unsynced directory entries.
#pragma once
#include <deque>
#include <map>
#include <random>

#include "store/descriptor.h"
#include "store/files.h"

namespace keelson::faults {

// Changes names for real, and keeps the means to take each change back until its directory is
// synced. What is removed waits in the directory `trash`. The caller guards it.
class UnsyncedNames {
 public:
  explicit UnsyncedNames(Path trash) : trash_(std::move(trash)) {}

  [[nodiscard]] Result<> note_created(const Path& path);
  [[nodiscard]] Result<> remove(const Path& path);
  [[nodiscard]] Result<> rename(const Path& from, const Path& to);
  [[nodiscard]] Result<> exchange(const Path& one, const Path& other);
  [[nodiscard]] Result<> sync(const Path& directory);

  // Takes back some of the changes, each whole. One stays if a later one that stays needs it.
  [[nodiscard]] Result<> lose_some(std::mt19937_64& random);

 private:
  // A name in a directory, wherever that directory moves.
  struct Name {
    std::shared_ptr<Descriptor> directory;
    uint64_t directory_id = 0;
    std::string name;
  };
  struct Move {
    Name from;
    Name to;
    unsigned flags = 0;
  };
  struct Change {
    std::vector<Move> moves;
    bool durable = false;
  };

  [[nodiscard]] Result<Name> name_of(const Path& path);
  [[nodiscard]] Result<Move> move_between(const Path& from, const Path& to, unsigned flags = 0);
  [[nodiscard]] Result<> perform(const std::vector<std::pair<Path, Path>>& renames,
                                 unsigned flags = 0);
  [[nodiscard]] Path next_trash() { return trash_ / std::to_string(trashed_++); }

  Path trash_;
  uint64_t trashed_ = 0;
  std::map<uint64_t, std::weak_ptr<Descriptor>> directories_;
  std::deque<Change> changes_;
};

}  // namespace keelson::faults
