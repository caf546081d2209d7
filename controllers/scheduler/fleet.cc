#include "controllers/scheduler/fleet.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <limits>
#include <map>

namespace keelson::scheduler {
namespace {

// More than any machine has, and little enough that sums of it cannot overflow.
constexpr int64_t largest_request = int64_t{1} << 46;
// How many of the least loaded nodes are searched for a better spread.
constexpr int widest_search = 64;

template <typename Counts, typename Name>
void add_to(Counts& counts, const Name& name, int change) {
  const auto count = counts[name] += change;
  if (count == 0) counts.erase(name);
}

template <typename Counts, typename Name>
int count_in(const Counts& counts, const Name& name) {
  const auto found = counts.find(name);
  return found == counts.end() ? 0 : found->second;
}

}  // namespace

Demand Demand::of(const process::ProcessObject& process) {
  Demand demand{.selector = process.spec.node_selector};
  if (const auto& requests = process.spec.requests) {
    demand.requests = {process::cpu_in_millis(requests->cpu),
                       std::min(process::size_in_bytes(requests->memory), largest_request)};
  }
  for (const process::Port& port : process.spec.ports) {
    if (port.port != 0) demand.ports.emplace_back(port.protocol, port.port);
  }
  const auto group = process.metadata.labels.find(process::spread_label);
  if (group != process.metadata.labels.end()) {
    demand.group = fmt::format("{}/{}", process.metadata.ns, group->second);
  }
  return demand;
}

std::string Demand::shape() const {
  return controllers::Json::array({selector, requests.cpu_millis, requests.memory_bytes, ports})
      .dump();
}

const char* describe(Misfit misfit) {
  switch (misfit) {
    case Misfit::labels:
      return "lacks a label of its nodeSelector";
    case Misfit::cpu:
      return "has too little CPU to spare";
    case Misfit::memory:
      return "has too little memory to spare";
    case Misfit::port:
      return "has given one of its ports to another Process";
    case Misfit::none:
      break;
  }
  return "fits";
}

// A Process weighs as much as a hundredth of the machine, so those that request nothing spread too.
int64_t Fleet::Member::load() const {
  const auto percent = [](int64_t used, int64_t all) {
    return all > 0 ? static_cast<int64_t>(100.0 * static_cast<double>(std::min(used, all)) /
                                          static_cast<double>(all))
                   : 0;
  };
  return usage.processes +
         std::max(percent(usage.requested.cpu_millis, offer.capacity.cpu_millis),
                  percent(usage.requested.memory_bytes, offer.capacity.memory_bytes));
}

Misfit Fleet::Member::misfit(const Demand& demand) const {
  if (!std::ranges::includes(offer.labels, demand.selector)) return Misfit::labels;
  const auto exceeds = [&](int64_t node::Resources::* part) {
    return demand.requests.*part > 0 &&
           demand.requests.*part > offer.capacity.*part - usage.requested.*part;
  };
  if (exceeds(&node::Resources::cpu_millis)) return Misfit::cpu;
  if (exceeds(&node::Resources::memory_bytes)) return Misfit::memory;
  const auto is_taken = [&](const auto& port) { return ports.contains(port); };
  return std::ranges::any_of(demand.ports, is_taken) ? Misfit::port : Misfit::none;
}

void Fleet::rank(const std::string& name, const Member& member) {
  if (!member.has_offer || !member.offer.closed.empty()) return;
  const std::pair place(member.load(), name);
  open_.insert(place);
  for (const auto& [key, value] : member.offer.labels) open_by_label_[{key, value}].insert(place);
}

void Fleet::unrank(const std::string& name, const Member& member) {
  const std::pair place(member.load(), name);
  if (open_.erase(place) == 0) return;
  for (const auto& [key, value] : member.offer.labels) {
    const auto ranking = open_by_label_.find({key, value});
    ranking->second.erase(place);
    if (ranking->second.empty()) open_by_label_.erase(ranking);
  }
}

bool Fleet::offer(const std::string& name, Offer offer) {
  Member& member = members_[name];
  if (member.has_offer && member.offer == offer) return false;
  unrank(name, member);
  if (!std::exchange(member.has_offer, true)) ++offers_;
  member.offer = std::move(offer);
  rank(name, member);
  return true;
}

void Fleet::withdraw(const std::string& name) {
  const auto found = members_.find(name);
  if (found == members_.end() || !found->second.has_offer) return;
  unrank(name, found->second);
  found->second.has_offer = false;
  --offers_;
  if (found->second.usage.processes == 0) members_.erase(found);
}

void Fleet::count(const std::string& name, const Demand& demand, int change) {
  Member& member = members_[name];
  unrank(name, member);
  member.usage.processes += change;
  member.usage.requested.cpu_millis += change * demand.requests.cpu_millis;
  member.usage.requested.memory_bytes += change * demand.requests.memory_bytes;
  for (const auto& port : demand.ports) add_to(member.ports, port, change);
  if (!demand.group.empty()) {
    add_to(member.groups, demand.group, change);
    add_to(group_sizes_, demand.group, change);
  }
  rank(name, member);
  if (!member.has_offer && member.usage.processes == 0) members_.erase(name);
}

const Offer* Fleet::offer_of(const std::string& name) const {
  const auto found = members_.find(name);
  return found != members_.end() && found->second.has_offer ? &found->second.offer : nullptr;
}

Fleet::Usage Fleet::usage_of(const std::string& name) const {
  const auto found = members_.find(name);
  return found == members_.end() ? Usage{} : found->second.usage;
}

Misfit Fleet::misfit(const std::string& name, const Demand& demand) const {
  const auto found = members_.find(name);
  return found == members_.end() ? Member().misfit(demand) : found->second.misfit(demand);
}

const Fleet::Ranking* Fleet::candidates(const node::Labels& selector) const {
  const Ranking* fewest = &open_;
  for (const auto& [key, value] : selector) {
    const auto found = open_by_label_.find({key, value});
    if (found == open_by_label_.end()) return nullptr;
    if (found->second.size() < fewest->size()) fewest = &found->second;
  }
  return fewest;
}

std::string Fleet::choose(const Demand& demand) const {
  const Ranking* ranking = candidates(demand.selector);
  if (ranking == nullptr || ranking->empty()) return {};
  // A node with no more than an even share is as good as any, so the search can end there.
  const int share = count_in(group_sizes_, demand.group) / static_cast<int>(ranking->size());
  const std::string* best = nullptr;
  int fewest = std::numeric_limits<int>::max();
  int looked = 0;
  for (const auto& [load, name] : *ranking) {
    if (++looked > widest_search && best != nullptr) break;
    ++examined_;
    const Member& member = members_.at(name);
    const int siblings = count_in(member.groups, demand.group);
    if (siblings >= fewest || member.misfit(demand) != Misfit::none) continue;
    best = &name;
    fewest = siblings;
    if (siblings <= share) break;
  }
  return best != nullptr ? *best : std::string();
}

std::string Fleet::explain(const Demand& demand) const {
  if (offers_ == 0) return "there is no node";
  std::map<std::string, std::pair<int, std::string>> causes;  // With a count, and the first name.
  for (const auto& [name, member] : members_) {
    if (!member.has_offer) continue;
    ++examined_;
    const Misfit misfit = member.misfit(demand);
    const bool is_closed = misfit != Misfit::labels && !member.offer.closed.empty();
    auto& [count, first] = causes[is_closed ? "is " + member.offer.closed : describe(misfit)];
    if (count++ == 0 || name < first) first = name;
  }
  return "no node fits: " + absl::StrJoin(causes, "; ", [](std::string* text, const auto& cause) {
           const auto& [count, first] = cause.second;
           *text += fmt::format("{} {}", first, cause.first);
           if (count > 1) *text += fmt::format(" (and {} more)", count - 1);
         });
}

}  // namespace keelson::scheduler
