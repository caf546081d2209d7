// controllers/scheduler/roster.h: the nodes that a server with the embedded store has let in.
//
// It is kept in DATA_DIR/node, outside the store, so a restore cannot make the server forget a
// node. A copy of the whole directory can. So the roster is sealed with its file's change time,
// which no copy keeps.
#pragma once
#include <mutex>
#include <set>
#include <string>

#include "store/files.h"

namespace keelson::scheduler {

// Callable from any thread.
class Roster {
 public:
  enum class State {
    intact,
    missing,
    copied,  // Also if it is damaged, or was last saved as unsure.
  };

  explicit Roster(const Path& data_dir);  // Touches nothing.
  [[nodiscard]] Result<State> load();

  [[nodiscard]] std::set<std::string> names() const;
  [[nodiscard]] bool is_saved(const std::string& name) const;
  [[nodiscard]] bool is_unsure() const;

  // These take effect at the next `save`, so nodes that join together share one.
  void add(const std::string& name);
  void remove(const std::string& name);
  // While it is unsure, nodes that it lacks may be running programs.
  void set_unsure(bool unsure);
  [[nodiscard]] Result<> save();

 private:
  struct Content {
    std::set<std::string> names;
    bool unsure = false;
    bool operator==(const Content&) const = default;
  };

  const Path path_;
  const Path seal_path_;
  std::mutex saving_;
  mutable std::mutex mutex_;
  Content wanted_;
  Content saved_;
  bool is_sealed_ = false;
};

}  // namespace keelson::scheduler
