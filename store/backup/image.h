// store/backup/image.h: the whole state of a store at one revision, wherever it is kept.
//
// A snapshot, a stopped store and a point in an archive are all images, so backup, restore and
// rewind are each written once.
#pragma once
#include <functional>
#include <map>
#include <variant>

#include "store/inspect.h"

namespace keelson {

// Told how far long work has come, on the caller's thread. A total of zero is unknown.
using Progress = std::function<void(std::string_view stage, uint64_t done, uint64_t total)>;

// A point in history, as a person names it.
using Moment = std::variant<Revision, Time>;

using LeaseTtls = std::map<LeaseId, std::chrono::seconds>;

// Settings under this prefix describe work in progress in one directory, and are in no image.
constexpr std::string_view local_settings_prefix = "recovery/";

struct ImageInfo {
  uint64_t store_id = 0;  // Zero if the image comes from etcd.
  Revision revision;
  Revision highest;          // The source knows that revisions up to this one were given out.
  std::optional<Time> time;  // When the store was in this state, if that is known.
  int64_t keys = 0;          // For showing progress: it may be an estimate.
  LeaseTtls leases;
  Settings settings;
  std::vector<Loss> losses;  // Empty unless the image was salvaged.
};

using EntryVisitor = absl::FunctionRef<Result<>(const Entry&)>;

// For one thread at a time.
class Image {
 public:
  virtual ~Image() = default;
  [[nodiscard]] virtual const ImageInfo& info() const = 0;
  // Visits each live key once, in revision order, and the same way each time. Stops at the
  // visitor's first error.
  [[nodiscard]] virtual Result<> scan(EntryVisitor visit) const = 0;
};

// The store as it is now. Writers go on meanwhile. The image must not outlive the store.
[[nodiscard]] Result<std::unique_ptr<Image>> image_of(const Store& store);
// The image must not outlive `store`.
[[nodiscard]] Result<std::unique_ptr<Image>> image_of(const StoppedStore& store);

// All but those under `local_settings_prefix`.
[[nodiscard]] Settings portable(Settings settings);

// As in 2027-01-02T13:04:05.000006Z.
[[nodiscard]] std::string format_time(Time time);

}  // namespace keelson
