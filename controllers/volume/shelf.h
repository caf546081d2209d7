// controllers/volume/shelf.h: the volumes on this machine's disk.
//
// Each has the directory DATA_DIR/volumes/NAMESPACE/NAME, with a record and, by default, the data.
// It goes by name, so a Volume that a restore brings back finds the data that its name has now.
#pragma once
#include <absl/functional/function_ref.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "controllers/volume/kind.h"
#include "store/files.h"

namespace keelson::volume {

struct Record {
  std::string uid;  // Of the Volume that last had it.
  std::map<std::string, std::string> labels;
  bool released = false;  // That Volume was deleted.
  std::string data_id;
  std::string path;
  std::string home;  // The shelf that made it. A copy of that shelf has no right to it.
  Phase phase = Phase::fresh;
  bool joined = false;
  bool drained = false;
  int64_t serial = 0;
  std::string author;
  std::vector<std::string> users;  // Processes that have been started on it.
  std::vector<std::string> kept;   // Earlier directories, oldest first.

  void fields(Fields& field);
};

// Negative numbers stand for the server's own user.
struct Owner {
  int64_t uid = -1;
  int64_t gid = -1;
};

// A cheap handle, callable from any thread. Every change is durable, and safe to repeat.
class Shelf {
 public:
  explicit Shelf(const Path& data_dir);

  // The directory that a Process would be given. `failed_precondition`, with the cause, if it is
  // not there yet, is lost, or belongs to a replica that was removed. Changes nothing.
  [[nodiscard]] Result<Path> find(const Key& volume) const;
  // Call it just before a start. It checks that `find` still gives `path`, hands that directory to
  // `owner`, and records that it is not to be released while `process` runs.
  [[nodiscard]] Result<> attach(const Key& volume, const std::string& process, const Path& path,
                                Owner owner = {}) const;

  // The rest is for the Volume controller.
  [[nodiscard]] Result<std::vector<Key>> keys() const;
  [[nodiscard]] Result<std::vector<Key>> keys(const std::string& ns) const;
  [[nodiscard]] Result<std::optional<Record>> read(const Key& volume) const;
  // Stores what `edit` leaves, with no other change between. With no record, it gets a blank one.
  [[nodiscard]] Result<> change(const Key& volume, absl::FunctionRef<Result<>(Record&)> edit) const;
  // Makes a new directory for `record`, and lists its old one as kept.
  [[nodiscard]] Result<> begin_anew(const Key& volume, const Volume::Spec& spec,
                                    Record& record) const;

 private:
  [[nodiscard]] Path directory(const Key& volume) const;
  [[nodiscard]] std::string as_stored(const Key& volume, Record record) const;

  Path root_;
  Path public_root_;  // For other users, who cannot enter the data directory.
};

// False only if it is certainly absent.
[[nodiscard]] Result<bool> is_present(const Path& path);
// Removes a directory with all that it holds. It follows no link, and enters no other file system.
[[nodiscard]] Result<> erase_tree(const Path& path);

}  // namespace keelson::volume
