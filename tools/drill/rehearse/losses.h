// tools/drill/rehearse/losses.h: what a restore would take away from the store as it is now.
#pragma once
#include "store/archive/source.h"

namespace keelson::drill {

// A key that has changed since the backup. Values are never kept, since they may be Secrets.
struct LostKey {
  enum class Fate { vanishes, reverts, returns };
  Fate fate = Fate::reverts;
  std::string key;
};

struct Losses {
  Revision present;           // Of the store that the backup was compared with.
  bool is_same_store = true;  // False if the backup was taken from another.
  // Empty if the history since the backup is no longer kept.
  std::optional<int64_t> commits;
  std::map<LostKey::Fate, int64_t> counts;  // Events are left out.
  std::vector<LostKey> keys;                // The first few, in order.
};

struct LossQuery {
  Path restored;     // A data directory, just restored,
  ImageInfo backup;  // from this.
  Path scratch;
  size_t limit = 0;  // On `Losses::keys`. Zero is none.
};

// Against the store of a data directory, running or stopped. It takes no lock and writes nothing
// there. Each of these holds the keys in memory, but not their values.
[[nodiscard]] Result<Losses> losses_of_live(const LossQuery& query, const Path& data_dir);
// Against the latest state of an archive.
[[nodiscard]] Result<Losses> losses_of_archive(const LossQuery& query, const Path& archive);

}  // namespace keelson::drill
