#include "controllers/agent/assignments.h"

#include <algorithm>
#include <iterator>
#include <tuple>
#include <utility>

#include "controllers/process/references.h"
#include "controllers/process/routes.h"
#include "controllers/volume/kind.h"

namespace keelson::agent {
namespace {

using resource::EventType;
using Steady = std::chrono::steady_clock;

// For each node and table. A node that is further behind lists its share again.
constexpr size_t max_kept_changes = 256;
constexpr size_t index_page_size = 1000;
constexpr std::chrono::seconds longest_catch_up{10};
constexpr std::chrono::seconds index_retry_pause{1};

// Sources come before Processes, so that a change is never matched against older bindings.
constexpr std::array all_tables{Table::secrets, Table::config_maps, Table::volumes,
                                Table::processes};

Key key_of(const Json& object) {
  return {std::string(resource::namespace_of(object)), std::string(resource::name_of(object))};
}

std::vector<std::pair<Table, Key>> references_of(const Json& object) {
  std::vector<std::pair<Table, Key>> references;
  const auto spec =
      controllers::decode_fields<process::Process::Spec>(resource::member(object, "spec"));
  if (!spec) return references;
  for (const auto& [origin, name] : process::referenced_by(*spec)) {
    references.emplace_back(origin == process::Origin::secret ? Table::secrets : Table::config_maps,
                            Key{std::string(resource::namespace_of(object)), name});
  }
  return references;
}

Reply<Revision> head_of(resource::Client& client) {
  KEELSON_LET(page,
              client.list(resource::types::namespaces(), {}, {.limit = 1, .metadata_only = true}));
  return page.version;
}

}  // namespace

const resource::Type& type_of(Table table) {
  if (table == Table::processes) return controllers::type_of<process::Process>();
  if (table == Table::volumes) return controllers::type_of<volume::Volume>();
  return table == Table::secrets ? resource::types::secrets() : resource::types::config_maps();
}

std::optional<Table> table_of(const resource::Type& type) {
  const auto* found = std::ranges::find(all_tables, type, type_of);
  return found == all_tables.end() ? std::nullopt : std::optional(*found);
}

std::string_view node_of(Table table, const Json& object) {
  return table == Table::processes ? process::node_of(object)
                                   : resource::text_of(resource::member(object, "spec", "node"));
}

Reply<> Assignments::catch_up(Table table) {
  constexpr std::chrono::milliseconds pause{2};
  const auto deadline = Steady::now() + longest_catch_up;
  KEELSON_LET(head, head_of(client_));
  const auto is_current = [&] {
    const std::lock_guard lock(mutex_);
    return ledger(table).through >= head &&
           (is_bound(table) || ledger(Table::processes).through >= head);
  };
  for (bool first = true; !is_current(); first = false) {
    if (Steady::now() > deadline) {
      return resource::refuse(resource::Reason::unavailable, "this server is behind the store");
    }
    // Over a network, nothing announces progress without events.
    if (!first) std::this_thread::sleep_for(pause);
    KEELSON_TRY(poll());
  }
  return {};
}

Assignments::Share Assignments::share(const std::string& node, Table table) {
  const std::lock_guard lock(mutex_);
  const View& view = ledger(table).views[node];
  Share share{.revision = ledger(table).through};
  share.keys.reserve(view.uses.size());
  for (const auto& [key, count] : view.uses) share.keys.push_back(key);
  return share;
}

bool Assignments::has(const std::string& node, Table table, const Key& key) {
  const std::lock_guard lock(mutex_);
  return ledger(table).views[node].uses.contains(key);
}

Reply<Assignments::News> Assignments::changes_after(const std::string& node, Table table,
                                                    Revision after) {
  const std::lock_guard lock(mutex_);
  const Ledger& kept = ledger(table);
  const View& view = ledger(table).views[node];
  if (after < std::max(kept.start, view.forgotten)) return resource::expired(after);
  auto first = view.changes.end();
  while (first != view.changes.begin() && std::prev(first)->revision > after) --first;
  return News{{first, view.changes.end()}, std::max(kept.through, after)};
}

Assignments::Subscription Assignments::subscribe(const std::string& node, Table table,
                                                 std::function<void()> wake) {
  const std::lock_guard lock(mutex_);
  auto& wakes = ledger(table).views[node].wakes;
  const auto place = wakes.insert(wakes.end(), std::move(wake));
  return {nullptr, [this, &wakes, place](void*) {
            const std::lock_guard ending(mutex_);
            wakes.erase(place);
          }};
}

void Assignments::follow(const std::stop_token& stop) {
  std::unique_lock lock(wake_mutex_);
  while (woken_.wait(lock, stop, [&] { return has_news_; }) && !stop.stop_requested()) {
    has_news_ = false;
    lock.unlock();
    const bool failed = !poll();
    lock.lock();
    if (!failed) continue;
    woken_.wait_for(lock, stop, index_retry_pause, [] { return false; });
    has_news_ = true;
  }
}

Reply<> Assignments::poll() {
  const std::lock_guard lock(poll_mutex_);
  if (!follower_.joinable()) {
    follower_ = std::jthread([this](const std::stop_token& stop) { follow(stop); });
  }
  if (!watches_.empty() && drain_watches()) return {};
  Reply<> rebuilt = rebuild().and_then([this] { return drain_watches(); });
  if (rebuilt) return {};
  watches_.clear();
  const std::lock_guard waking(wake_mutex_);
  has_news_ = true;
  woken_.notify_one();
  return rebuilt;
}

Reply<> Assignments::rebuild() {
  watches_.clear();
  KEELSON_LET(head, head_of(client_));
  std::vector<std::tuple<Table, Key, Binding>> bound;
  for (const Table table : {Table::volumes, Table::processes}) {
    resource::ListOptions options{.limit = index_page_size, .version = head, .exact = true};
    do {
      KEELSON_LET(page, client_.list(type_of(table), {}, options));
      for (const Json& object : page.items) {
        if (auto binding = binding_of(table, object)) {
          bound.emplace_back(table, key_of(object), std::move(*binding));
        }
      }
      options = {.limit = index_page_size, .continue_token = std::move(page.continue_token)};
    } while (!options.continue_token.empty());
  }
  const auto on_ready = [this] {
    const std::lock_guard lock(wake_mutex_);
    if (!std::exchange(has_news_, true)) woken_.notify_one();
  };
  for (const Table table : all_tables) {
    KEELSON_LET(watch, client_.watch(type_of(table), {}, {head, on_ready, !is_bound(table)}));
    watches_.push_back(std::move(watch));
  }

  const std::lock_guard lock(mutex_);
  for (Ledger& old : ledgers_) {
    old.bindings.clear();
    old.users.clear();
    old.start = old.through = head;
    for (auto& [node, view] : old.views) {
      view.uses.clear();
      view.changes.clear();
      view.forgotten = {};
      for (const auto& wake : view.wakes) wake();
    }
  }
  for (auto& [table, key, binding] : bound) bind(table, key, std::move(binding));
  return {};
}

Reply<> Assignments::drain_watches() {
  std::array<std::vector<resource::Event>, table_count> events;
  for (size_t index = 0; index < table_count; ++index) {
    while (true) {
      KEELSON_LET(batch, watches_[index]->next({}));
      if (batch.empty()) break;
      std::ranges::move(batch, std::back_inserter(events.at(index)));
      // A long backlog is taken in parts, to bound the memory and the time that the lock is held.
      if (!is_bound(all_tables.at(index))) continue;
      apply_all(all_tables.at(index), std::exchange(events.at(index), {}));
    }
  }
  for (size_t index = table_count; index-- > 0;) apply_all(all_tables.at(index), events.at(index));
  return {};
}

std::optional<Assignments::Binding> Assignments::binding_of(Table table, const Json& object) {
  Binding binding{std::string(node_of(table, object))};
  if (binding.node.empty()) return std::nullopt;
  if (table == Table::processes) binding.references = references_of(object);
  return binding;
}

void Assignments::apply_all(Table table, const std::vector<resource::Event>& events) {
  const std::lock_guard lock(mutex_);
  for (const resource::Event& event : events) {
    if (event.type != EventType::bookmark) apply(table, event);
  }
  ledger(table).through = watches_[static_cast<size_t>(table)]->progress();
}

void Assignments::apply(Table table, const resource::Event& event) {
  Change change{event.version, event.type, key_of(event.object),
                std::string(resource::uid_of(event.object))};
  const Ledger& kept = ledger(table);
  if (!is_bound(table)) {
    const auto users = kept.users.find(change.key);
    if (users == kept.users.end()) return;
    for (const std::string& node : users->second) record(node, table, change);
    return;
  }
  const auto old = kept.bindings.find(change.key);
  const std::string before = old == kept.bindings.end() ? "" : old->second.node;
  auto binding = event.type == EventType::deleted ? std::nullopt : binding_of(table, event.object);
  const std::string after = binding ? binding->node : "";
  bind(table, change.key, std::move(binding));
  if (!before.empty() && before != after) {
    change.type = EventType::deleted;
    record(before, table, change);
  }
  if (after.empty()) return;
  change.type = before == after ? EventType::modified : EventType::added;
  record(after, table, std::move(change));
}

void Assignments::bind(Table table, const Key& key, std::optional<Binding> binding) {
  const auto count_all = [&](const Binding& counted, int step) {
    count_use(counted.node, {table, key}, step);
    for (const Reference& reference : counted.references) count_use(counted.node, reference, step);
  };
  auto& bindings = ledger(table).bindings;
  if (binding) count_all(*binding, 1);
  if (const auto old = bindings.extract(key)) count_all(old.mapped(), -1);
  if (binding) bindings.emplace(key, std::move(*binding));
}

void Assignments::count_use(const std::string& node, const Reference& reference, int step) {
  const auto& [table, key] = reference;
  Ledger& kept = ledger(table);
  auto& uses = kept.views[node].uses;
  const int count = uses[key] += step;
  if (count == 0) uses.erase(key);
  if (is_bound(table)) return;
  std::set<std::string>& users = kept.users[key];
  if (count > 0) {
    users.insert(node);
  } else if (users.erase(node) > 0 && users.empty()) {
    kept.users.erase(key);
  }
}

void Assignments::record(const std::string& node, Table table, Change change) {
  View& view = ledger(table).views[node];
  view.changes.push_back(std::move(change));
  if (view.changes.size() > max_kept_changes) {
    view.forgotten = view.changes.front().revision;
    view.changes.pop_front();
  }
  for (const auto& wake : view.wakes) wake();
}

}  // namespace keelson::agent
