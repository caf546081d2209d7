#include "controllers/scheduler/opening.h"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "controllers/scheduler/anchor_ref.h"

namespace keelson::scheduler {
namespace {

using controllers::Json;
using node::NodeObject;
using resource::Write;

Result<resource::Written> write_in(resource::Client& client, Revision term, Write write) {
  KEELSON_LET(written, client.commit({.writes = {std::move(write)}, .term = term}));
  return std::move(written.front());
}

// A lone server that is restored on another machine, or renamed, takes over from its old self.
bool is_predecessor(const NodeObject& node, size_t nodes, const std::optional<OwnNode>& own) {
  return own && nodes == 1 && node.status.holds_store && node.metadata.name != own->name;
}

// Among several nodes, the old server's machine may still be running what only it could have.
bool owns_its_name(const std::vector<NodeObject>& nodes, const OwnNode& own) {
  return nodes.size() <= 1 || std::ranges::none_of(nodes, [&](const NodeObject& node) {
           return node.metadata.name == own.name && !node.status.machine.empty() &&
                  node.status.machine != own.machine;
         });
}

// A Process that cannot be read fails its own passes, and no others. It counts as running unfenced.
process::ProcessObject outline_of(const controllers::Object& object) {
  process::ProcessObject process;
  process.metadata = object.metadata;
  process.status.node = resource::text_of(resource::member(object.content, "status", "node"));
  return process;
}

class Opener {
 public:
  Opener(const SchedulerOptions& options, const leader::Term& term, resource::Client& client,
         Roster* roster)
      : options_(options), term_(term), client_(client), roster_(roster) {}

  Result<Opening> open(controllers::Context& context) {
    // The caches may lack the last leader's writes.
    if (roster_ == nullptr) KEELSON_TRY(context.catch_up());
    KEELSON_LET(
        head, client_.list(resource::types::namespaces(), {}, {.limit = 1, .metadata_only = true}));
    KEELSON_TRY(read_nodes());
    KEELSON_TRY(judge_history());
    KEELSON_TRY(store_the_forgotten());
    // Not from the start of the term: no node was answered or refused while the store was opening.
    auto board = std::make_unique<Board>(options_.timing, options_.own, options_.clock->elapsed(),
                                         head.version.value);
    if (has_own_name_) board->claim_own_node();
    for (NodeObject& node : nodes_) KEELSON_TRY(admit(node, *board));
    KEELSON_TRY(each_process(context, [&](const process::ProcessObject& process) {
      board->put(process);
      const std::string& node = process.status.node;
      if (node.empty() || is_own(node) || process::has_ended_for_good(process)) return;
      board->ledger().presume(node, process.metadata.key(), process.status.fenced);
    }));
    if (may_have_strangers_) {
      spdlog::warn(
          "the store has gone back in time, and may have forgotten a node; nothing new starts for "
          "{} ms",
          options_.timing.lost.count());
      board->ledger().wait_out_strangers();
    }
    if (roster_ != nullptr) {
      roster_->set_unsure(may_have_strangers_);
      KEELSON_TRY(roster_->save());
    }
    return Opening{std::move(board), anchor_};
  }

 private:
  [[nodiscard]] bool is_own(const std::string& name) const {
    return has_own_name_ && name == options_.own->name;
  }
  [[nodiscard]] bool is_from_the_past(const NodeObject& node) const {
    return node.status.anchor != 0 && node.status.anchor != anchor_;
  }

  // From the store itself, which has the writes of an earlier attempt.
  Result<> read_nodes() {
    KEELSON_LET(listed, client_.list(controllers::type_of<node::Node>()));
    for (Json& item : listed.items) KEELSON_TRY(take(std::move(item)));
    return {};
  }

  Result<> take(Json json) {
    KEELSON_LET(node, controllers::decode<node::Node>(std::move(json)));
    nodes_.push_back(std::move(node));
    return {};
  }

  Result<> judge_history() {
    const Anchor anchor{client_, term_.number};
    bool is_copy = false;
    if (roster_ != nullptr) {
      KEELSON_LET(state, roster_->load());
      is_copy =
          state == Roster::State::copied || (state == Roster::State::missing && !nodes_.empty());
      listed_ = roster_->names();
    }
    KEELSON_LET(revision, is_copy ? anchor.touch() : anchor.find());
    anchor_ = revision;
    const bool was_not_alone = nodes_.size() > 1 || !listed_.empty();
    may_have_strangers_ =
        (is_copy && (options_.is_reachable || was_not_alone)) ||
        std::ranges::any_of(nodes_, [&](const NodeObject& node) {
          return is_from_the_past(node) && !node.spec.out && !listed_.contains(node.metadata.name);
        });
    return {};
  }

  Result<> create(const std::string& name) {
    KEELSON_LET(written, client_.commit(creation_of_node(name, term_.number)));
    return take(std::move(written.front().object));
  }

  Result<> store_the_forgotten() {
    std::set<std::string> missing = listed_;
    for (const NodeObject& node : nodes_) missing.erase(node.metadata.name);
    for (const std::string& name : missing) KEELSON_TRY(create(name));
    if (!options_.own) return {};
    const OwnNode& own = *options_.own;
    has_own_name_ = owns_its_name(nodes_, own);
    if (!nodes_.empty() && is_predecessor(nodes_.front(), nodes_.size(), own)) {
      KEELSON_TRY(retire(nodes_.front()));
    }
    const auto is_named = [&](const NodeObject& node) { return node.metadata.name == own.name; };
    return std::ranges::any_of(nodes_, is_named) ? Result<>() : create(own.name);
  }

  Result<> change_spec(NodeObject& node, Json spec) {
    const resource::Ref ref{controllers::type_of<node::Node>(), {}, node.metadata.name};
    KEELSON_LET(written,
                write_in(client_, term_.number, Write::patch(ref, {{"spec", std::move(spec)}})));
    KEELSON_LET(changed, controllers::decode<node::Node>(std::move(written.object)));
    node = std::move(changed);
    return {};
  }

  Result<> retire(NodeObject& node) {
    KEELSON_TRY(change_spec(node, {{"out", true}}));
    KEELSON_TRY(
        write_in(client_, term_.number,
                 Write::remove({controllers::type_of<node::Node>(), {}, node.metadata.name})));
    return {};
  }

  Result<> admit(NodeObject& node, Board& board) {
    const std::string name = node.metadata.name;
    // It may have been brought back in since.
    if (node.spec.out && is_from_the_past(node) && !is_own(name)) {
      KEELSON_TRY(change_spec(node, {{"out", nullptr}}));
    }
    board.put(node);
    if (is_own(name) || node.spec.out) return {};

    Ledger& ledger = board.ledger();
    Account& account = ledger.open(name);
    account.machine = node.status.machine;
    // The last leader may have granted longer leases than this one does.
    account.lost_after =
        std::max(account.lost_after, std::chrono::milliseconds(node.status.lost_after_ms));
    const bool was_member = !node.status.machine.empty() || listed_.contains(name);
    if (!was_member) return {};
    if (roster_ != nullptr) roster_->add(name);
    const auto* ready = controllers::find_condition(node.conditions, node::ready_condition);
    if (node.status.anchor == 0 || node.status.anchor != anchor_) {
      ledger.doubt(name);
    } else if (roster_ != nullptr && (ready == nullptr || ready->reason != node::lost_reason)) {
      // A disk image that was put back looks like any restart, until a node says otherwise.
      ledger.expect(name);
    }
    return {};
  }

  const SchedulerOptions& options_;
  const leader::Term term_;
  resource::Client& client_;
  Roster* const roster_;
  std::vector<NodeObject> nodes_;
  std::set<std::string> listed_;
  int64_t anchor_ = 0;
  bool has_own_name_ = false;
  bool may_have_strangers_ = false;
};

}  // namespace

Result<int64_t> Anchor::find() const {
  KEELSON_LET(found, client.find(anchor_ref()));
  return found ? resource::resource_version_of(*found).value : 0;
}

Result<int64_t> Anchor::ensure() const {
  KEELSON_LET(existing, find());
  if (existing != 0) return existing;
  const resource::Ref ref = anchor_ref();
  Json lease;
  lease["metadata"] = {{"name", ref.name}, {"namespace", ref.ns}};
  KEELSON_LET(written, write_in(client, term, Write::create(ref.type, std::move(lease))));
  return written.revision.value;
}

Result<int64_t> Anchor::touch() const {
  KEELSON_LET(existing, find());
  if (existing == 0) return existing;
  Json patch;
  patch["metadata"]["annotations"]["keelson.dev/follows"] = std::to_string(existing);
  KEELSON_LET(written, write_in(client, term, Write::patch(anchor_ref(), std::move(patch))));
  return written.revision.value;
}

resource::Commit creation_of_node(const std::string& name, Revision term) {
  NodeObject node(name);
  node.metadata.labels[node::name_label] = name;
  node.metadata.finalizers = {node::node_finalizer};
  Write write =
      Write::create(controllers::type_of<node::Node>(), controllers::encode(node).to_json());
  write.manager = "node";
  return {.writes = {std::move(write)}, .term = term};
}

Result<> each_process(controllers::Context& context,
                      absl::FunctionRef<void(const process::ProcessObject&)> visit) {
  KEELSON_LET(objects, context.list_objects(controllers::type_of<process::Process>(), {}));
  for (const controllers::ObjectPtr& object : objects) {
    const auto process = controllers::decode<process::Process>(*object);
    process ? visit(*process) : visit(outline_of(*object));
  }
  return {};
}

Result<Opening> open_term(const SchedulerOptions& options, const leader::Term& term,
                          resource::Client& client, Roster* roster, controllers::Context& context) {
  return Opener(options, term, client, roster).open(context);
}

Result<std::unique_ptr<Board>> open_preview(const SchedulerOptions& options,
                                            controllers::Context& context) {
  KEELSON_LET(nodes, context.list<node::Node>());
  auto board = std::make_unique<Board>(options.timing, options.own, Instant(), 0);
  if (options.own && owns_its_name(nodes, *options.own)) board->claim_own_node();
  for (const NodeObject& node : nodes) {
    if (is_predecessor(node, nodes.size(), options.own)) continue;
    board->put(node);
    const auto* ready = controllers::find_condition(node.conditions, node::ready_condition);
    if (ready != nullptr && ready->reason == node::awaited_reason && !node.spec.out) {
      board->ledger().doubt(node.metadata.name);
    }
  }
  return board;
}

}  // namespace keelson::scheduler
