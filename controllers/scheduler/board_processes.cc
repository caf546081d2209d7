// Decides where one Process is to be.
#include "controllers/scheduler/board.h"

namespace keelson::scheduler {
namespace {

using process::obstacle;
using process::Possible;

constexpr const char* unschedulable = "Unschedulable";
constexpr const char* doubt_line = "doubt";
constexpr std::chrono::milliseconds sibling_recheck(250);

}  // namespace

// While it is judged, the Process is off the board, so that it is not in its own way.
struct Board::Case {
  const process::ProcessObject& process;
  const VolumeSite& volume;
  Key key;
  Instant time;
  Placed placed;
  Verdict verdict = {};
  std::string line = {};  // What it waits for.

  // The one node that it may run on, if there is such.
  [[nodiscard]] const std::string& tied_to() const {
    return process.spec.node.empty() ? volume.node : process.spec.node;
  }
  [[nodiscard]] bool may_leave() const {
    return process::can_move(process.spec) || (!tied_to().empty() && tied_to() != placed.node);
  }
  void bind(std::string node) {
    placed.is_tentative = true;
    placed.booked = placed.is_active ? node : std::string();
    placed.node = std::move(node);
  }
  void wait(process::Obstacle why) {
    verdict = {.kind = Verdict::Kind::wait, .why = std::move(why)};
    placed.booked.clear();
  }
};

Verdict Board::decide(const process::ProcessObject& process, const VolumeSite& volume,
                      Instant now) {
  const Key key = process.metadata.key();
  const auto known = placed_.find(key);
  // A pass for the newer version is on its way.
  if (known != placed_.end() && process.metadata.version < known->second.version) {
    return {.node = process.status.moving_to};
  }
  const std::optional<Placed> before = take_out(key);
  Case judged{process, volume, key, now, as_stored(process)};
  process.status.node.empty() ? decide_unplaced(judged) : decide_placed(judged);
  enter(key, judged.placed);
  note_change(key, before, &judged.placed);
  if (auto next = waiting_.move(key, judged.line)) wakes_.processes.push_back(std::move(*next));
  return std::move(judged.verdict);
}

void Board::decide_unplaced(Case& now) {
  const process::ProcessObject& process = now.process;
  const Account* own =
      own_ && is_own(own_->name) && !is_gone(own_->name) ? ledger_.find(own_->name) : nullptr;
  const std::string own_name = own != nullptr ? own_->name : std::string();
  if (const std::string holder = ledger_.holder_of(now.key, own_name); !holder.empty()) {
    wakes_.nodes.insert(holder);  // So that the next leader does not trust the store about it.
    return now.wait(held_by(holder));
  }
  // What runs beside the server is adopted. An agent's word is not taken for that, or it could have
  // any Process, with its Secrets.
  const bool runs_here = own != nullptr && own->holds.contains(now.key);
  if (!runs_here && ledger_.is_in_doubt(now.time)) {
    now.wait(awaiting_nodes());
    now.line = doubt_line;
    if (now.time < ledger_.quiet_until())
      now.verdict.again_after = ledger_.quiet_until() - now.time;
    return;
  }
  // It ran before there were nodes, so its records are on the server's machine.
  const bool ran_here = own != nullptr && fleet_.size() == 1 &&
                        process.status.phase != process::Phase::pending &&
                        process.status.fencing_token == 0;
  if (process.deleting() && !runs_here && !ran_here) {
    now.verdict.kind = Verdict::Kind::release;
    return;
  }
  Possible<std::string> node = runs_here || ran_here ? own_name : find_node(now);
  if (!node) return now.wait(std::move(node.error()));
  now.line.clear();
  now.placed.is_fenced = process::can_move(process.spec) && fences(*node);
  now.verdict = {.kind = Verdict::Kind::place,
                 .node = *node,
                 .fenced = now.placed.is_fenced,
                 .is_only_node = fleet_.size() == 1};
  now.bind(std::move(*node));
}

void Board::decide_placed(Case& now) {
  const std::string node = now.placed.node;
  const Account* account = ledger_.find(node);
  const bool is_deleting = now.process.deleting();
  const bool is_dead = account != nullptr && account->contact == Contact::lost &&
                       account->is_complete && !account->holds.contains(now.key);
  if (is_gone(node) || (is_dead && (is_deleting || (now.placed.is_active && now.may_leave())))) {
    const char* fate = account == nullptr ? "was removed"
                       : account->is_out  ? "was declared out"
                                          : "was lost";
    now.verdict = {.kind = Verdict::Kind::revoke,
                   .why = {"NodeLost", fmt::format("node {} {}", node, fate)}};
    return now.bind({});
  }
  if (!now.placed.is_active && !is_deleting) return;
  if (!account->is_unreachable()) {
    if (!is_deleting) decide_move(now);
    return;
  }
  const auto held = account->holds.find(now.key);
  const bool is_fenced = held != account->holds.end() ? held->second.fenced : now.placed.is_fenced;
  now.placed.is_stuck = !is_fenced;
  now.verdict = {
      .kind = Verdict::Kind::unreachable,
      .fenced = is_fenced,
      .why = {process::unreachable_reason,
              is_fenced ? fmt::format("node {} has lost its lease, and is stopping it", node)
                        : fmt::format("node {} is silent, and may still be running it; it stays "
                                      "there until the node is back or is declared out",
                                      node)}};
}

std::optional<std::string> Board::reason_to_leave(const Case& now) const {
  const std::string& node = now.placed.node;
  if (!now.tied_to().empty() && now.tied_to() != node) {
    return now.process.spec.node.empty() ? "its Volume is there" : "it is pinned there";
  }
  const auto site = sites_.find(node);
  if (site != sites_.end() && site->second.is_draining)
    return fmt::format("node {} is being drained", node);
  const Misfit misfit = fleet_.misfit(node, now.placed.demand);
  // Of two that want one port, the one that has it stays.
  if (misfit == Misfit::none ||
      (misfit == Misfit::port &&
       now.process.status.spec_hash == process::spec_hash(now.process.spec))) {
    return std::nullopt;
  }
  return fmt::format("node {} {}", node, describe(misfit));
}

// Nothing is stopped unless another node has room for it.
void Board::decide_move(Case& now) {
  Placed& placed = now.placed;
  placed.booked = placed.node;
  const std::optional<std::string> reason = reason_to_leave(now);
  if (!reason) return;
  placed.is_stuck = true;
  if (!now.may_leave()) return;
  if (ledger_.is_in_doubt(now.time)) {
    placed.is_stuck = false;
    now.line = doubt_line;
    if (now.time < ledger_.quiet_until())
      now.verdict.again_after = ledger_.quiet_until() - now.time;
    return;
  }
  const Possible<std::string> target = find_node(now);
  if (!target || *target == placed.node) return;
  placed.is_stuck = false;
  now.line.clear();
  const bool has_begun = !now.process.status.moving_to.empty();
  if (!has_begun && placed.is_ready && down_.contains(placed.demand.group)) {
    now.verdict.again_after = sibling_recheck;
    return;
  }
  placed.booked = *target;
  now.verdict = {.kind = Verdict::Kind::move, .node = *target, .why = {"Moving", *reason}};
}

Possible<std::string> Board::check_node(const std::string& name, std::string_view tie,
                                        const Demand& demand) const {
  const Offer* offer = fleet_.offer_of(name);
  if (offer == nullptr)
    return obstacle(unschedulable, "{} node {}, which does not exist", tie, name);
  if (!offer->closed.empty()) {
    return obstacle(unschedulable, "{} node {}, which is {}", tie, name, offer->closed);
  }
  const Misfit misfit = fleet_.misfit(name, demand);
  if (misfit == Misfit::none) return name;
  return obstacle(unschedulable, "{} node {}, which {}", tie, name, describe(misfit));
}

Possible<std::string> Board::find_node(Case& now) {
  const process::Process::Spec& spec = now.process.spec;
  if (!spec.volume.empty() && !now.volume.exists) {
    return obstacle("VolumeNotFound", "there is no Volume {}", spec.volume);
  }
  if (!spec.node.empty() && !now.volume.node.empty() && spec.node != now.volume.node) {
    return obstacle(unschedulable, "it is pinned to node {}, but its Volume is on node {}",
                    spec.node, now.volume.node);
  }
  Demand demand = now.placed.demand;
  // With no choice of node, ports are left to the node, which knows when one is really free.
  if (!now.tied_to().empty() || fleet_.size() == 1 || !now.placed.is_active) demand.ports.clear();
  if (!now.placed.is_active) demand.requests = {};
  const auto wait_for_room = [&] { return now.line = now.tied_to() + demand.shape(); };

  if (!now.tied_to().empty()) {
    auto node = check_node(now.tied_to(),
                           spec.node.empty() ? "its Volume is on" : "it is pinned to", demand);
    if (!node) wait_for_room();
    return node;
  }
  if (const std::string& promised = now.process.status.moving_to;
      !promised.empty() && check_node(promised, {}, demand)) {
    return promised;
  }
  if (no_room_.empty() || !no_room_.contains(demand.shape())) {
    if (std::string node = fleet_.choose(demand); !node.empty()) return node;
    no_room_[demand.shape()] = fleet_.explain(demand);
  }
  return obstacle(unschedulable, "{}", no_room_[wait_for_room()]);
}

}  // namespace keelson::scheduler
