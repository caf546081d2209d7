#include "controllers/agent/node_client.h"

#include <algorithm>
#include <utility>

#include "controllers/agent/share_watch.h"
#include "controllers/agent/write_rules.h"
#include "controllers/node/kind.h"
#include "controllers/service/kind.h"

namespace keelson::agent {
namespace {

using resource::Guard;
using resource::Ref;
using resource::Type;
using resource::Write;

// A pass writes one object, and reads a few.
constexpr size_t max_node_commit_objects = 256;

bool is_node_type(const Type& type) { return type == controllers::type_of<node::Node>(); }
bool is_service_type(const Type& type) { return type == controllers::type_of<service::Service>(); }
bool is_namespace_type(const Type& type) { return type == resource::types::namespaces(); }

// Enough to tell whether the namespace is inert, or on its way out.
Json outline_of(const Json& ns) {
  Json outline = {{"apiVersion", "v1"}, {"kind", "Namespace"}};
  for (const char* name : {"name", "uid", "resourceVersion", "deletionTimestamp"}) {
    const Json& value = resource::member(ns, "metadata", name);
    if (!value.is_null()) outline["metadata"][name] = value;
  }
  if (resource::is_inert(ns))
    outline["metadata"]["labels"][std::string(resource::inert_label)] = "true";
  return outline;
}

class OutlineWatch final : public resource::Watch {
 public:
  explicit OutlineWatch(std::unique_ptr<resource::Watch> whole) : whole_(std::move(whole)) {}

  Reply<std::vector<resource::Event>> next(std::chrono::milliseconds patience) override {
    KEELSON_LET(events, whole_->next(patience));
    for (resource::Event& event : events) event.object = outline_of(event.object);
    return std::move(events);
  }
  [[nodiscard]] Revision progress() const override { return whole_->progress(); }
  void cancel() override { whole_->cancel(); }

 private:
  const std::unique_ptr<resource::Watch> whole_;
};

class NodeClient final : public resource::Client {
 public:
  NodeClient(resource::Client& store, Assignments& assignments, std::string node)
      : store_(store), assignments_(assignments), node_(std::move(node)) {}

  Reply<std::vector<resource::KindInfo>> discover() override {
    KEELSON_LET(kinds, store_.discover());
    std::erase_if(kinds, [](const resource::KindInfo& kind) {
      return !table_of(kind.type) && !is_node_type(kind.type) && !is_service_type(kind.type) &&
             !is_namespace_type(kind.type) && kind.type != resource::types::events();
    });
    return std::move(kinds);
  }

  Reply<Json> get(const Ref& ref, resource::Subresource part) override {
    if (part != resource::Subresource::none) return out_of_reach(ref);
    if (is_namespace_type(ref.type)) return store_.get(ref).map(outline_of);
    if (is_service_type(ref.type) || (is_node_type(ref.type) && ref.name == node_)) {
      return store_.get(ref);
    }
    const std::optional<Table> table = table_of(ref.type);
    if (!table) return out_of_reach(ref);
    Reply<Json> object = store_.get(ref);
    if (!is_bound(*table)) {
      // Asked after the read, so that what was written after the last use ended is not shown.
      KEELSON_TRY(assignments_.catch_up(Table::processes));
      if (!assignments_.has(node_, *table, {ref.ns, ref.name})) return out_of_reach(ref);
      return object;
    }
    if (!object || node_of(*table, *object) == node_) return object;
    // A node that holds data of this name must learn that the Volume now lives elsewhere.
    if (*table == Table::volumes && !node_of(*table, *object).empty()) return out_of_reach(ref);
    return resource::not_found(ref);
  }

  Reply<resource::List> list(const Type& type, const resource::Selection& selection,
                             const resource::ListOptions& options) override {
    if (is_service_type(type) || is_node_type(type)) {
      return store_.list(type, narrowed(type, selection), options);
    }
    if (is_namespace_type(type)) {
      KEELSON_LET(page, store_.list(type, {}, options));
      std::ranges::transform(page.items, page.items.begin(), outline_of);
      return std::move(page);
    }
    KEELSON_LET(reader, reader_of(type, selection));
    if ((options.exact && options.version) || !options.continue_token.empty()) {
      return resource::forbidden({type, {}, {}}, "a node may list only the present state");
    }
    return reader.list();
  }

  Reply<std::unique_ptr<resource::Watch>> watch(const Type& type,
                                                const resource::Selection& selection,
                                                resource::WatchOptions options) override {
    if (is_service_type(type) || is_node_type(type)) {
      return store_.watch(type, narrowed(type, selection), std::move(options));
    }
    if (is_namespace_type(type)) {
      KEELSON_LET(whole, store_.watch(type, {}, std::move(options)));
      return std::make_unique<OutlineWatch>(std::move(whole));
    }
    KEELSON_LET(reader, reader_of(type, selection));
    return reader.watch(std::move(options));
  }

  void commit_async(resource::Commit commit, Done done) override {
    if (Reply<> admitted = admit(commit); !admitted) return done(fail(std::move(admitted.error())));
    store_.commit_async(std::move(commit), std::move(done));
  }

 private:
  [[nodiscard]] tl::unexpected<resource::Status> out_of_reach(const Ref& ref) const {
    return resource::forbidden(ref, fmt::format("it is out of the reach of node {}", node_));
  }

  [[nodiscard]] resource::Selection narrowed(const Type& type,
                                             const resource::Selection& selection) const {
    if (!is_node_type(type)) return selection;
    return {.labels = selection.labels, .fields = "metadata.name=" + node_};
  }

  Reply<ShareReader> reader_of(const Type& type, const resource::Selection& selection) {
    const std::optional<Table> table = table_of(type);
    if (!table) return out_of_reach({type, selection.ns, {}});
    KEELSON_LET(matcher, resource::Matcher::parse(selection));
    return ShareReader{store_, assignments_, node_, *table, std::move(matcher)};
  }

  // Each object that a verdict rests on becomes a guard, so the verdict holds when the commit does.
  Reply<> admit(resource::Commit& commit) {
    if (commit.writes.size() + commit.guards.size() > max_node_commit_objects) {
      return resource::refuse(
          resource::Reason::too_large,
          fmt::format("a node's commit may hold {} writes and guards", max_node_commit_objects));
    }
    commit.term = {};
    for (Guard& guard : commit.guards) KEELSON_TRY(admit(guard));
    for (const Write& write : commit.writes) KEELSON_TRY(admit(write, commit.guards));
    return {};
  }

  // What a node cannot see is absent to it, so a guard on that tells nothing of its version.
  Reply<> admit(Guard& guard) {
    const auto stored = store_.find(guard.ref).value_or(std::nullopt);
    KEELSON_LET(seen, find(guard.ref));
    if (seen) return {};
    if (guard.version != Revision{} || !guard.uid.empty()) {
      return resource::conflict(guard.ref, "the object is not on this node");
    }
    if (stored) guard = Guard::unchanged(guard.ref.type, *stored);
    return {};
  }

  Reply<> admit(const Write& write, std::vector<Guard>& guards) {
    const Ref& ref = write.ref;
    if (ref.type == resource::types::events()) return admit_event(write, guards);
    if (is_service_type(ref.type) && service::is_own_fault_report(write, node_)) return {};
    const std::optional<Table> table = table_of(ref.type);
    if (!table || !is_bound(*table)) return out_of_reach(ref);
    if (*table == Table::volumes && write.verb == resource::Verb::create) {
      return check_volume_report(write, node_);
    }
    KEELSON_LET(current, get(ref, resource::Subresource::none));
    // A write that was planned on an older state is a race, whatever it would now change.
    if (write.if_version && *write.if_version != resource::resource_version_of(current)) {
      return resource::conflict(ref, "the object has been modified");
    }
    KEELSON_TRY(check_own_write(*table, write, current));
    guards.push_back(Guard::unchanged(ref.type, current));
    return {};
  }

  Reply<> admit_event(const Write& write, std::vector<Guard>& guards) {
    KEELSON_LET(about, check_event(write));
    KEELSON_LET(subject, find(about));
    if (!subject) return out_of_reach(about);
    KEELSON_LET(earlier, store_.find(write.ref));
    if (earlier &&
        resource::member(*earlier, "involvedObject") != write.body.at("involvedObject")) {
      return out_of_reach(write.ref);
    }
    guards.push_back(earlier ? Guard::unchanged(write.ref.type, *earlier)
                             : Guard::absent(write.ref));
    return {};
  }

  resource::Client& store_;
  Assignments& assignments_;
  const std::string node_;
};

}  // namespace

std::unique_ptr<resource::Client> make_node_client(resource::Client& store,
                                                   Assignments& assignments, std::string node) {
  return std::make_unique<NodeClient>(store, assignments, std::move(node));
}

}  // namespace keelson::agent
