// Keeps the board's indexes in step with the store.
#include "controllers/scheduler/board.h"

#include <absl/strings/ascii.h>

#include <utility>

namespace keelson::scheduler {
namespace {

std::string why_closed(const node::NodeObject& node, bool is_own) {
  if (node.spec.out) return "out";
  if (node.spec.drain || (node.deleting() && !is_own)) return "being drained";
  if (node.spec.cordoned) return "cordoned";
  const auto* ready = controllers::find_condition(node.conditions, node::ready_condition);
  if (is_own || (ready != nullptr && ready->status == controllers::Condition::Status::yes))
    return {};
  return ready != nullptr ? absl::AsciiStrToLower(ready->reason) : "not ready";
}

}  // namespace

Board::Board(node::Timing timing, std::optional<OwnNode> own, Instant began, int64_t head)
    : timing_(timing), own_(std::move(own)), ledger_(timing, began, head) {}

bool Board::is_own(const std::string& name) const {
  const Account* account = ledger_.find(name);
  return account != nullptr && account->is_own;
}

// While the only server is down nothing can move, and when it is back it knows what runs beside it.
bool Board::fences(const std::string& name) const {
  return ledger_.nodes_in() > 1 && !is_own(name);
}

bool Board::is_gone(const std::string& name) const {
  const Account* account = ledger_.find(name);
  return account == nullptr || account->is_out;
}

void Board::claim_own_node() {
  Account& account = ledger_.open(own_->name);
  account.is_own = true;
  account.machine = own_->machine;
  if (fleet_.offer_of(own_->name) != nullptr) return;
  // It takes Processes from the first moment, before its Node is stored.
  Offer offer{own_->facts.labels, own_->facts.capacity, {}};
  offer.labels[node::name_label] = own_->name;
  fleet_.offer(own_->name, std::move(offer));
}

void Board::put(const node::NodeObject& node) {
  const std::string& name = node.metadata.name;
  Site& site = sites_[name];
  if (node.metadata.version < site.version) return;
  site.uid = node.metadata.uid;
  site.version = node.metadata.version;
  const auto* ready = controllers::find_condition(node.conditions, node::ready_condition);
  site.is_admitted = ready != nullptr && ready->status == controllers::Condition::Status::yes;
  site.is_draining = node.spec.drain || (node.deleting() && !is_own(name));

  if (ledger_.open(name).is_out != node.spec.out) {
    ledger_.set_out(name, node.spec.out);
    wakes_.own_report = wakes_.own_report || (own_ && own_->name == name);
  }
  Offer offer{node.metadata.labels, node.status.capacity, why_closed(node, is_own(name))};
  offer.labels[node::name_label] = name;
  if (is_own(name)) {
    offer.capacity = own_->facts.capacity;
    for (const auto& [key, value] : own_->facts.labels) offer.labels[key] = value;
  }
  if (!fleet_.offer(name, std::move(offer))) return;
  note_more_room();
  wake_processes_of(name);
}

void Board::erase_node(const std::string& name, const std::string& uid) {
  const auto site = sites_.find(name);
  if (site == sites_.end() || site->second.uid != uid) return;
  site->second = {.processes = std::move(site->second.processes)};
  fleet_.withdraw(name);
  if (is_own(name)) {
    ledger_.set_out(name, false);
    claim_own_node();
    wakes_.strangers.insert(name);
  } else {
    ledger_.close(name);
  }
  note_more_room();
  wake_processes_of(name);
  if (site->second.processes.empty()) sites_.erase(site);
}

Board::Placed Board::as_stored(const process::ProcessObject& process) {
  const process::Process::Status& status = process.status;
  const bool is_active = !process::has_ended_for_good(process);
  const std::string& room = status.moving_to.empty() ? status.node : status.moving_to;
  return {.uid = process.metadata.uid,
          .version = process.metadata.version,
          .demand = Demand::of(process),
          .node = status.node,
          .booked = is_active ? room : std::string(),
          .is_deleting = process.deleting(),
          .is_fenced = status.fenced,
          .has_volume = !process.spec.volume.empty(),
          .is_active = is_active,
          .is_ready = process.is(process::ready_condition)};
}

void Board::put(const process::ProcessObject& process) {
  const Key key = process.metadata.key();
  const std::optional<Placed> before = take_out(key);
  const bool is_old = before && process.metadata.version < before->version;
  const Placed after = is_old ? *before : as_stored(process);
  enter(key, after);
  note_change(key, before, &after);
}

void Board::erase_process(const Key& key, const std::string& uid) {
  const auto found = placed_.find(key);
  if (found == placed_.end() || found->second.uid != uid) return;
  note_change(key, take_out(key), nullptr);
  if (auto next = waiting_.move(key, {})) wakes_.processes.push_back(std::move(*next));
}

void Board::clear_processes() {
  std::vector<Key> keys;
  keys.reserve(placed_.size());
  for (const auto& [key, placed] : placed_) keys.push_back(key);
  for (const Key& key : keys) note_change(key, take_out(key), nullptr);
  waiting_ = {};
}

void Board::enter(const Key& key, const Placed& placed) {
  if (!placed.node.empty()) sites_[placed.node].processes.insert(key);
  if (!placed.booked.empty()) fleet_.book(placed.booked, placed.demand);
  if (placed.is_down()) ++down_[placed.demand.group];
  placed_[key] = placed;
}

std::optional<Board::Placed> Board::take_out(const Key& key) {
  auto entry = placed_.extract(key);
  if (!entry) return std::nullopt;
  Placed& placed = entry.mapped();
  if (const auto site = sites_.find(placed.node); site != sites_.end()) {
    site->second.processes.erase(key);
    if (site->second.uid.empty() && site->second.processes.empty()) sites_.erase(site);
  }
  if (!placed.booked.empty()) fleet_.unbook(placed.booked, placed.demand);
  if (placed.is_down() && --down_[placed.demand.group] == 0) down_.erase(placed.demand.group);
  return std::move(placed);
}

void Board::note_change(const Key& key, const std::optional<Placed>& before, const Placed* after) {
  const bool has_same_room = before && after != nullptr && before->booked == after->booked &&
                             before->demand == after->demand;
  if (before && !has_same_room && !before->booked.empty() && before->demand.takes_room()) {
    note_more_room();
  }
  if (has_same_room && before->node == after->node && before->is_stuck == after->is_stuck &&
      before->is_fenced == after->is_fenced) {
    return;
  }
  for (const Placed* state : {before ? &*before : nullptr, after}) {
    if (state == nullptr) continue;
    if (!state->node.empty()) wakes_.nodes.insert(state->node);
    if (!state->booked.empty()) wakes_.nodes.insert(state->booked);
  }
  // The own node sends no heartbeats unasked, so it would never learn of a stray.
  const Account* own = own_ ? ledger_.find(own_->name) : nullptr;
  if (own != nullptr && own->holds.contains(key) && !is_wanted(own_->name, key)) {
    wakes_.own_report = true;
  }
}

void Board::note_more_room() {
  no_room_.clear();
  has_more_room_ = true;
}

void Board::wake_processes_of(const std::string& name) {
  const auto site = sites_.find(name);
  if (site == sites_.end()) return;
  const auto& keys = site->second.processes;
  wakes_.processes.insert(wakes_.processes.end(), keys.begin(), keys.end());
}

Wakes Board::take_wakes(Instant now) {
  const bool in_doubt = ledger_.is_in_doubt(now);
  const bool doubt_has_ended = std::exchange(was_in_doubt_, in_doubt) && !in_doubt;
  if (std::exchange(has_more_room_, false) || doubt_has_ended) {
    for (Key& key : waiting_.firsts()) wakes_.processes.push_back(std::move(key));
  }
  for (Key& key : ledger_.take_freed()) {
    const auto found = placed_.find(key);
    if (found != placed_.end() && found->second.node.empty())
      wakes_.processes.push_back(std::move(key));
  }
  return std::exchange(wakes_, {});
}

}  // namespace keelson::scheduler
