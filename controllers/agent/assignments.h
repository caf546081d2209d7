// controllers/agent/assignments.h: which objects belong to which node, and what has changed for
// each.
//
// A watch with a selector looks at every event of its kind, so a thousand nodes would make each
// write a thousand times dearer. This follows each kind once, and wakes only the node concerned. It
// keeps names and revisions; the objects are read from the store.
#pragma once
#include <absl/container/node_hash_map.h>

#include <array>
#include <condition_variable>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <thread>
#include <vector>

#include "api/resource/client.h"
#include "controllers/runtime/object.h"

namespace keelson::agent {

using controllers::Json;
using controllers::Key;
using resource::Reply;

// A Process or Volume belongs to the node that it is bound to. A Secret or ConfigMap belongs to
// every node that has a Process which names it.
enum class Table { secrets, config_maps, volumes, processes };
inline constexpr size_t table_count = 4;

[[nodiscard]] const resource::Type& type_of(Table table);
[[nodiscard]] std::optional<Table> table_of(const resource::Type& type);
[[nodiscard]] inline bool is_bound(Table table) { return table >= Table::volumes; }
// The node that a Process or Volume is bound to. May be empty.
[[nodiscard]] std::string_view node_of(Table table, const Json& object);

// Callable from any thread. It costs nothing until it is first asked. The client must outlive it.
class Assignments {
 public:
  // An object that joins or leaves a node's share only because a Process now names it, or no longer
  // does, makes no change here. Nodes cache no Secret or ConfigMap, and get them when needed.
  struct Change {
    Revision revision;
    resource::EventType type;
    Key key;
    std::string uid;
  };
  struct Share {
    std::vector<Key> keys;
    Revision revision;
  };
  struct News {
    std::vector<Change> changes;
    Revision through;
  };
  // Ends the calls when it is dropped, which must be before the index is.
  using Subscription = std::shared_ptr<void>;

  explicit Assignments(resource::Client& client) : client_(client) {}

  // Waits until it has every change to the table, and to who may see it, that was committed before
  // the call.
  [[nodiscard]] Reply<> catch_up(Table table);

  // Takes in what has arrived, without waiting for more.
  [[nodiscard]] Reply<> poll();

  [[nodiscard]] Share share(const std::string& node, Table table);
  [[nodiscard]] bool has(const std::string& node, Table table, const Key& key);
  // `expired` if they are no longer all known.
  [[nodiscard]] Reply<News> changes_after(const std::string& node, Table table, Revision after);
  // `wake` obeys the rules of `WatchOptions::on_ready`.
  [[nodiscard]] Subscription subscribe(const std::string& node, Table table,
                                       std::function<void()> wake);

 private:
  using Reference = std::pair<Table, Key>;
  struct Binding {
    std::string node;
    std::vector<Reference> references = {};
  };
  // One node's part of one table.
  struct View {
    std::map<Key, int> uses;
    std::list<Change> changes;
    Revision forgotten;  // Changes up to this one have been dropped.
    std::list<std::function<void()>> wakes;
  };
  struct Ledger {
    absl::node_hash_map<std::string, View> views;  // By node.
    std::map<Key, Binding> bindings;               // Of Processes and Volumes.
    std::map<Key, std::set<std::string>> users;    // Of Secrets and ConfigMaps: their nodes.
    Revision start;
    Revision through;
  };

  void follow(const std::stop_token& stop);
  [[nodiscard]] Reply<> rebuild();
  [[nodiscard]] Reply<> drain_watches();
  [[nodiscard]] static std::optional<Binding> binding_of(Table table, const Json& object);
  void apply_all(Table table, const std::vector<resource::Event>& events);
  void apply(Table table, const resource::Event& event);
  void bind(Table table, const Key& key, std::optional<Binding> binding);
  void count_use(const std::string& node, const Reference& reference, int step);
  void record(const std::string& node, Table table, Change change);
  [[nodiscard]] Ledger& ledger(Table table) { return ledgers_.at(static_cast<size_t>(table)); }

  resource::Client& client_;

  std::mutex mutex_;
  std::array<Ledger, table_count> ledgers_;

  std::mutex wake_mutex_;
  std::condition_variable_any woken_;
  bool has_news_ = false;

  std::mutex poll_mutex_;  // Taken before the others. Guards the rest.
  std::vector<std::unique_ptr<resource::Watch>> watches_;  // One for each table, or none.
  std::jthread follower_;
};

}  // namespace keelson::agent
