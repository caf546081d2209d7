// Answers a node, and decides what its Node is to say.
#include <absl/strings/str_join.h>

#include <algorithm>

#include "controllers/scheduler/board.h"

namespace keelson::scheduler {
namespace {

// A burst of placements on a node shares one write of its counts.
constexpr std::chrono::seconds counting_interval(1);
constexpr size_t max_names_in_message = 10;

node::Answer refusal_of(process::Obstacle obstacle) {
  return {.refusal = std::move(obstacle.reason), .why = std::move(obstacle.message)};
}

std::optional<NodeVerdict::State> ready_state(const node::NodeObject& node,
                                              const Account& account) {
  using State = NodeVerdict::State;
  if (account.is_out) return State{false, node::out_reason, "it has been declared out"};
  if (!account.is_own && !account.is_complete) {
    return State{
        false, node::awaited_reason,
        "the store may have forgotten what runs there, so nothing new starts anywhere until "
        "this node reports or is declared out"};
  }
  if (account.contact == Contact::silent) {
    return State{false, node::silent_reason,
                 "its lease has run out, so it is stopping what can move"};
  }
  if (account.contact == Contact::lost) {
    return State{
        false, node::lost_reason,
        "it sends no heartbeats; what cannot move stays until it is back or is declared out"};
  }
  if (!account.is_own && !account.facts) {
    if (!node.conditions.empty()) return std::nullopt;
    return State{false, node::silent_reason, "it has yet to send a heartbeat"};
  }
  if (node.spec.drain || node.deleting()) return State{true, "Draining", "it is being emptied"};
  if (node.spec.cordoned) return State{true, "Cordoned", "nothing new is placed there"};
  return State{true, "Ready", "it takes Processes"};
}

}  // namespace

bool Board::is_wanted(const std::string& name, const Key& key) const {
  const auto found = placed_.find(key);
  if (found == placed_.end()) return false;
  const Placed& placed = found->second;
  if (placed.node == name) return true;
  // The server adopts what runs beside it, also from under its old name. A Volume does not follow.
  return is_own(name) && (placed.node.empty() || (is_gone(placed.node) && !placed.has_volume));
}

// Whether a leader that had only the store would presume all that this one knows. A node keeps
// `status.fenced` true to life by itself, so that needs checking only after the store has gone
// back.
bool Board::is_as_stored(const std::string& name, const Account& account, bool was_trusted) const {
  return account.is_complete && std::ranges::all_of(account.holds, [&](const auto& entry) {
           const auto found = placed_.find(entry.first);
           return found != placed_.end() && found->second.node == name &&
                  (was_trusted || entry.second.fenced || !found->second.is_fenced);
         });
}

node::Answer Board::answer(const node::Message& message, bool is_current, Instant now) {
  if (message.report) return answer_report(message, is_current, now);
  if (message.release) {
    ledger_.take_release(message);
    return {};
  }
  if (!is_current) return refusal_of({"Rewinding", "the store is being rewound"});
  auto token = answer_claim(message, now);
  return token ? node::Answer{.token = *token} : refusal_of(std::move(token.error()));
}

node::Answer Board::answer_report(const node::Message& message, bool is_current, Instant now) {
  const std::string& name = message.node;
  const Account& account = ledger_.open(name);
  const bool was_trusted_unheard =
      !account.facts && account.is_complete && account.contact == Contact::unheard;
  const bool is_news = account.contact != Contact::heard ||
                       account.facts != message.report->facts || account.machine != message.machine;
  const size_t holds_before = account.holds.size();
  if (auto taken = ledger_.take_report(message, now); !taken) {
    node::Answer refusal = refusal_of(std::move(taken.error()));
    refusal.grace_ms = timing_.grace.count();
    return refusal;
  }
  if (own_ && own_->name == name && own_->machine == message.machine) claim_own_node();
  const auto site = sites_.find(name);
  const bool is_stranger = site == sites_.end() || site->second.uid.empty();
  if (is_stranger) wakes_.strangers.insert(name);

  node::Answer answer{.fences = fences(name)};
  if (!account.is_own) {
    answer.renew_ms = timing_.renew.count();
    answer.lease_ms = timing_.lease.count();
    answer.grace_ms = timing_.grace.count();
  }
  for (const node::Hold& hold : message.report->holds) {
    if (is_current && !hold.claiming && !is_wanted(name, hold.key()))
      answer.unwanted.push_back(hold);
  }
  // The store was trusted about this node and was wrong, so it has gone back unannounced. But a
  // node that was lost or removed comes back with strays as a matter of course. A lost one shows
  // that the store is behind only by a token that was given since.
  if (was_trusted_unheard && !answer.unwanted.empty() && own_ && !account.is_own && !is_stranger &&
      (site->second.is_admitted || message.report->highest_token > site->second.version.value)) {
    ledger_.doubt_the_unheard();
    for (const auto& [other, unused] : sites_) wakes_.nodes.insert(other);
  }
  if (is_news || !answer.unwanted.empty() || account.holds.size() < holds_before) {
    wakes_.nodes.insert(name);
  }
  return answer;
}

process::Possible<int64_t> Board::answer_claim(const node::Message& message, Instant now) {
  const std::string& name = message.node;
  const auto found = placed_.find(message.claim->key());
  // A node that has seen a later version than the board has seen the placement stored.
  if (found == placed_.end() || found->second.node != name || found->second.is_deleting ||
      (found->second.is_tentative && message.version <= found->second.version.value)) {
    return process::obstacle("NotPlacedHere", "the leader has not placed it on node {}", name);
  }
  if (!is_own(name) && !sites_.at(name).is_admitted) {
    return process::obstacle("NoLease", "node {} is not ready yet", name);
  }
  if (const Account* own = own_ ? ledger_.find(own_->name) : nullptr;
      own != nullptr && own->is_own && !own->is_out && !own->facts) {
    return fail(awaiting_nodes());
  }
  return ledger_.grant(message, std::max(message.version, found->second.version.value), now);
}

NodeVerdict::State Board::drain_state(const std::string& name) const {
  size_t left = 0;
  size_t stuck = 0;
  std::vector<std::string> names;
  for (const Key& key : sites_.at(name).processes) {
    const Placed& placed = placed_.at(key);
    if (placed.is_active) ++left;
    if (placed.is_stuck && ++stuck <= max_names_in_message) names.push_back(key.text());
  }
  if (stuck > names.size()) names.push_back(fmt::format("and {} more", stuck - names.size()));
  if (stuck > 0) {
    return {false, left > stuck ? "Moving" : node::stuck_reason,
            fmt::format(
                "{} left; these are pinned, have a volume, run only once or fit no other node: {}",
                left, absl::StrJoin(names, ", "))};
  }
  if (left > 0) return {false, "Moving", fmt::format("{} left", left)};
  return {true, "Empty", "nothing runs there"};
}

void Board::count_usage(const std::string& name, Instant now, NodeVerdict& verdict) {
  const Fleet::Usage usage = fleet_.usage_of(name);
  node::Node::Status& status = verdict.status;
  if (status.processes == usage.processes && status.requested == usage.requested) return;
  std::optional<Instant>& counted_at = sites_.at(name).counted_at;
  if (counted_at && now < *counted_at + counting_interval && !is_own(name)) {
    const Instant wait = *counted_at + counting_interval - now;
    verdict.again_after = std::min(wait, verdict.again_after.value_or(wait));
    return;
  }
  counted_at = now;
  status.processes = usage.processes;
  status.requested = usage.requested;
}

NodeVerdict Board::decide(const node::NodeObject& node, int64_t anchor, Instant now) {
  const std::string& name = node.metadata.name;
  put(node);
  const Account& account = ledger_.open(name);
  const Contact before = account.contact;
  NodeVerdict verdict{.status = node.status};
  if (const auto due = ledger_.assess(name, now)) verdict.again_after = *due - now;
  if (account.contact != before) wake_processes_of(name);

  node::Node::Status& status = verdict.status;
  if (const node::Facts* facts = account.is_own  ? &own_->facts
                                 : account.facts ? &*account.facts
                                                 : nullptr) {
    if (status.machine.empty() || account.is_own) verdict.new_labels = facts->labels;
    status.address = facts->address;
    status.capacity = facts->capacity;
    status.machine = account.machine;
    status.holds_store = account.is_own;
    // While a longer lease may still be running, the next leader must know of it too.
    if (account.lost_after == timing_.lost) status.lost_after_ms = timing_.lost.count();
    if (account.is_own) status.lost_after_ms = 0;
    verdict.is_member = !account.is_own && !account.is_out;
  }
  verdict.new_labels[node::name_label] = name;
  std::erase_if(verdict.new_labels, [&](const auto& label) {
    const auto stored = node.metadata.labels.find(label.first);
    // The server's own flags outrank what is stored.
    return stored != node.metadata.labels.end() &&
           (!account.is_own || stored->second == label.second);
  });
  // The own node reports as soon as it starts, so there is nothing to presume about it.
  status.anchor =
      !account.is_own && is_as_stored(name, account, node.status.anchor == anchor) ? anchor : 0;
  count_usage(name, now, verdict);

  verdict.ready = ready_state(node, account);
  if (sites_.at(name).is_draining) verdict.drained = drain_state(name);
  const bool is_empty =
      verdict.drained && verdict.drained->holds && account.is_complete && account.holds.empty();
  // The own node cannot leave, so its Node is only made afresh.
  verdict.is_gone = account.is_out || (node.deleting() && (is_empty || account.is_own));
  if (node.deleting() && !verdict.is_gone) verdict.again_after = counting_interval;
  return verdict;
}

}  // namespace keelson::scheduler
