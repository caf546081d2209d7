#include "controllers/scheduler/ledger.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

namespace keelson::scheduler {
namespace {

using process::obstacle;
using process::Possible;

// No revision is greater, so neither is a token that a leader gave.
constexpr int64_t greatest_token = int64_t{1} << 53;

}  // namespace

process::Obstacle awaiting_nodes() {
  return {"AwaitingNodes",
          "it could still be running on a node that has not reported since the server started; "
          "`keelson get nodes` shows any that must come back or be declared out"};
}

process::Obstacle held_by(const std::string& node) {
  return {"RunningElsewhere", fmt::format("it may still be running on node {}", node)};
}

Ledger::Ledger(node::Timing timing, Instant began, int64_t head)
    : timing_(timing), began_(began), quiet_until_(began), least_token_(head) {}

Account& Ledger::open(const std::string& name) {
  const auto [found, is_new] = accounts_.try_emplace(name);
  if (is_new) {
    found->second.heard = began_;
    found->second.lost_after = timing_.lost;
  }
  return found->second;
}

void Ledger::close(const std::string& name) {
  if (!accounts_.contains(name)) return;
  set_out(name, true);
  --out_;
  accounts_.erase(name);
}

const Account* Ledger::find(const std::string& name) const {
  const auto found = accounts_.find(name);
  return found == accounts_.end() ? nullptr : &found->second;
}

void Ledger::hold(const std::string& name, Account& account, const Key& key, Account::Held held) {
  const auto [found, is_new] = account.holds.try_emplace(key, held);
  if (is_new) holders_[key].push_back(name);
  if (held.stamp >= found->second.stamp) found->second = held;
}

void Ledger::drop_holder(const std::string& name, const Key& key) {
  const auto found = holders_.find(key);
  std::erase(found->second, name);
  if (found->second.empty()) holders_.erase(found);
  freed_.push_back(key);
}

template <typename Test>
void Ledger::free_if(const std::string& name, Account& account, Test test) {
  absl::erase_if(account.holds, [&](const auto& entry) {
    const bool is_freed = test(entry.first, entry.second);
    if (is_freed) drop_holder(name, entry.first);
    return is_freed;
  });
}

void Ledger::presume(const std::string& name, const Key& key, bool fenced) {
  const auto found = accounts_.find(name);
  if (found != accounts_.end() && !found->second.is_out) hold(name, found->second, key, {fenced});
}

void Ledger::doubt(const std::string& name) {
  open(name).is_complete = false;
  awaited_.insert(name);
}

void Ledger::doubt_the_unheard() {
  for (auto& [name, account] : accounts_) {
    if (!account.facts && !account.is_out && !account.is_own) doubt(name);
  }
}

std::string Ledger::holder_of(const Key& key, const std::string& except) const {
  const auto found = holders_.find(key);
  if (found == holders_.end()) return {};
  const auto other =
      std::ranges::find_if(found->second, [&](const auto& one) { return one != except; });
  return other == found->second.end() ? std::string() : *other;
}

Possible<> Ledger::check_sender(const Account& account, const node::Message& message,
                                Instant now) const {
  if (account.is_out) {
    return obstacle("NodeOut", "node {} has been declared out; set its spec.out to false to use it",
                    message.node);
  }
  const bool is_same = account.machine.empty() || account.machine == message.machine;
  const bool is_held = account.is_own || (account.facts && now < account.heard + timing_.lease);
  if (is_held && (!is_same || (account.facts && account.boot != message.boot))) {
    return obstacle("NameInUse", "another machine holds the lease of node {}", message.node);
  }
  if (is_same || (account.is_complete && account.holds.empty())) return {};
  return obstacle("NameInUse",
                  "node {} was another machine, which may still be running programs; if it is not, "
                  "declare that node out, and then bring it back in",
                  message.node);
}

Possible<> Ledger::take_report(const node::Message& message, Instant now) {
  const std::string& name = message.node;
  const node::Report& report = *message.report;
  Account& account = open(name);
  KEELSON_TRY(check_sender(account, message, now));
  if (account.boot != message.boot || account.machine != message.machine) {
    account.stamp = 0;
    for (auto& [key, held] : account.holds) held.stamp = 0;
  }
  if (!account.facts && report.highest_token > least_token_ &&
      report.highest_token < greatest_token) {
    least_token_ = report.highest_token;
    is_past_head_ = true;
  }
  account.machine = message.machine;
  account.boot = message.boot;
  // A shim keeps the longest lease that it has seen, which may be from a leader with other times.
  account.lost_after = std::max(timing_.lost, std::chrono::ceil<std::chrono::milliseconds>(
                                                  account.heard + account.lost_after - now));
  account.heard = now;
  account.contact = Contact::heard;
  account.spared_until.reset();
  if (message.stamp <= account.stamp) return {};

  account.stamp = message.stamp;
  account.facts = report.facts;
  account.is_complete = true;
  awaited_.erase(name);
  const bool in_doubt = is_in_doubt(now);
  if (!in_doubt) seen_.clear();
  absl::flat_hash_set<Key> reported;
  reported.reserve(report.holds.size());
  for (const node::Hold& one : report.holds) {
    hold(name, account, *reported.insert(one.key()).first, {one.fenced, message.stamp});
    if (in_doubt && !one.claiming) seen_[one.key()] = name;
  }
  free_if(name, account, [&](const Key& key, const Account::Held& held) {
    return held.stamp < message.stamp && !reported.contains(key);
  });
  return {};
}

Account* Ledger::sender_of(const node::Message& message) {
  const auto found = accounts_.find(message.node);
  if (found == accounts_.end()) return nullptr;
  Account& account = found->second;
  const bool is_sender = account.facts && !account.is_out && account.machine == message.machine &&
                         account.boot == message.boot;
  return is_sender ? &account : nullptr;
}

Possible<int64_t> Ledger::grant(const node::Message& message, int64_t version, Instant now) {
  const Key key = message.claim->key();
  Account* account = sender_of(message);
  if (account == nullptr || account->contact != Contact::heard) {
    return obstacle("NoLease", "the leader has not heard from node {}", message.node);
  }
  if (const std::string other = holder_of(key, message.node); !other.empty()) {
    return fail(held_by(other));
  }
  if (is_in_doubt(now)) {
    const auto seen = seen_.find(key);
    if (seen == seen_.end() || seen->second != message.node) return fail(awaiting_nodes());
  }
  hold(message.node, *account, key, {message.claim->fenced, message.stamp});
  // Revisions only grow, also through a restore, and a Process gets a new one when it is placed.
  if (is_past_head_) least_token_ = std::max(least_token_ + 1, std::min(version, greatest_token));
  return std::max(least_token_, version);
}

void Ledger::take_release(const node::Message& message) {
  Account* account = sender_of(message);
  if (account == nullptr) return;
  const Key key = message.release->key();
  const auto found = account->holds.find(key);
  if (found == account->holds.end() || found->second.stamp > message.stamp) return;
  account->holds.erase(found);
  drop_holder(message.node, key);
}

void Ledger::set_out(const std::string& name, bool is_out) {
  Account& account = open(name);
  if (std::exchange(account.is_out, is_out) == is_out) return;
  if (!is_out) {
    --out_;
    return;
  }
  ++out_;
  free_if(name, account, [](const Key&, const Account::Held&) { return true; });
  absl::erase_if(seen_, [&](const auto& entry) { return entry.second == name; });
  account.is_complete = true;
  account.facts.reset();
  if (!account.is_own) account.contact = Contact::lost;
  awaited_.erase(name);
}

std::optional<Instant> Ledger::assess(const std::string& name, Instant now) {
  Account& account = open(name);
  if (account.is_own || account.is_out || account.contact == Contact::lost) {
    return account.due = std::nullopt;
  }
  // If this call is late, the leader was stalled, and heartbeats may be waiting to be read.
  if (account.due && now > *account.due + timing_.renew && !account.spared_until) {
    account.spared_until = now + 2 * timing_.renew;
  }
  if (account.spared_until && now < *account.spared_until)
    return account.due = account.spared_until;
  if (now < account.heard + timing_.lease) return account.due = account.heard + timing_.lease;
  if (now < account.heard + account.lost_after) {
    account.contact = Contact::silent;
    return account.due = account.heard + account.lost_after;
  }
  account.contact = Contact::lost;
  free_if(name, account, [](const Key&, const Account::Held& held) { return held.fenced; });
  absl::erase_if(seen_, [&](const auto& entry) { return entry.second == name; });
  if (account.is_complete) awaited_.erase(name);
  return account.due = std::nullopt;
}

}  // namespace keelson::scheduler
