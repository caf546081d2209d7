#include "controllers/summary/table.h"

#include <cmath>
#include <limits>

#include "api/resource/codec.h"

namespace keelson::summary {
namespace {

constexpr size_t max_stale_names = 20;
constexpr size_t max_errors = 10;
// Keeps the status well within the size of an object.
constexpr size_t max_table_bytes = size_t{512} << 10;

Json number_cell(Number number) {
  constexpr auto largest_integer = static_cast<Number>(std::numeric_limits<int64_t>::max());
  if (number == std::trunc(number) && std::abs(number) <= largest_integer) {
    return static_cast<int64_t>(number);
  }
  if (std::abs(number) > std::numeric_limits<double>::max()) return nullptr;
  return static_cast<double>(number);
}

Json combine(Function function, const std::map<Number, int64_t>& tally) {
  const bool is_total = function == Function::count || function == Function::sum;
  if (tally.empty()) return is_total ? Json(0) : Json();
  if (function == Function::min) return number_cell(tally.begin()->first);
  if (function == Function::max) return number_cell(tally.rbegin()->first);
  Number sum = 0;
  Number count = 0;
  for (const auto& [value, times] : tally) {
    sum += value * static_cast<Number>(times);
    count += static_cast<Number>(times);
  }
  return number_cell(is_total ? sum : sum / count);
}

}  // namespace

Table::Table(Query query, const placement::Sites& sites) : query_(std::move(query)), sites_(sites) {
  for (const auto& [name, site] : sites.all()) {
    pending_[name].whole = true;
    unseen_.insert(name);
  }
}

void Table::touch(const placement::Touches& touches) {
  for (const auto& [name, touch] : touches) pending_[name].merge(touch);
}

bool Table::step() {
  if (pending_.empty()) return false;
  // In turn, so that a restless site cannot keep the others waiting.
  const auto next = pending_.upper_bound(last_stepped_);
  const auto node = pending_.extract(next == pending_.end() ? pending_.begin() : next);
  last_stepped_ = node.key();
  unseen_.erase(node.key());
  take_in(node.key(), node.mapped());
  return true;
}

void Table::take_in(const std::string& name, const placement::Touch& touch) {
  const placement::Site* site = sites_.find(name);
  Inputs& inputs = inputs_[name];
  if (touch.whole || site == nullptr) {
    for (const auto& [key, input] : inputs) retract(input);
    inputs.clear();
  }
  if (site != nullptr) {
    for (const std::string& key : touch.keys) update(*site, key, inputs);
    if (touch.whole || (touch.membership && !spec().objects.placement.empty())) {
      for (const placement::ItemPtr& item : site->bundle->items) {
        if (query_.covers(*site, *item) == inputs.contains(item->key)) continue;
        update(*site, item->key, inputs);
      }
    }
  }
  stale_.erase(name);
  if (site != nullptr && !site->is_online() && !inputs.empty()) stale_.insert(name);
  if (inputs.empty()) inputs_.erase(name);
}

void Table::update(const placement::Site& site, const std::string& key, Inputs& inputs) {
  if (const auto old = inputs.extract(key)) retract(old.mapped());
  const placement::Item* item = find_item(site.bundle->items, key);
  if (item == nullptr || !query_.covers(site, *item)) return;
  inputs.emplace(key, site.is_online() ? add(site, *item) : Input());
}

Table::Input Table::add(const placement::Site& site, const placement::Item& item) {
  ++evaluations_;
  Input input;
  auto outcome = query_.evaluate(site, item);
  if (!outcome) {
    input.failure = &*failures_.try_emplace(outcome.error().message, 0).first;
    ++input.failure->second;
  } else if (std::optional<Contribution>& contribution = *outcome) {
    input.group = &*groups_.try_emplace(std::move(contribution->group)).first;
    const Values& values = contribution->values;
    Group& group = input.group->second;
    ++group.inputs;
    group.tallies.resize(values.size());
    input.counted.resize(values.size());
    for (size_t i = 0; i < values.size(); ++i) {
      const auto& value = values[i];
      if (!value) continue;
      input.counted[i] = &*group.tallies[i].try_emplace(*value, 0).first;
      ++input.counted[i]->second;
    }
  }
  return input;
}

void Table::retract(const Input& input) {
  if (input.failure != nullptr && --input.failure->second == 0) {
    failures_.erase(failures_.find(input.failure->first));
  }
  if (input.group == nullptr) return;
  Group& group = input.group->second;
  for (size_t i = 0; i < input.counted.size(); ++i) {
    Tally& tally = group.tallies[i];
    Tally::value_type* counted = input.counted[i];
    if (counted != nullptr && --counted->second == 0) tally.erase(tally.find(counted->first));
  }
  if (--group.inputs == 0) groups_.erase(groups_.find(input.group->first));
}

std::vector<Json> Table::row_of(const Groups::value_type& group) const {
  std::vector<Json> row = group.first;
  for (size_t i = 0; i < spec().aggregates.size(); ++i) {
    row.push_back(combine(spec().aggregates[i].function, group.second.tallies[i]));
  }
  return row;
}

StatusSummary::Status Table::status() const {
  StatusSummary::Status status;
  for (const Grouping& grouping : spec().group_by) status.columns.push_back(grouping.name);
  for (const Aggregate& aggregate : spec().aggregates) status.columns.push_back(aggregate.name);

  // With no grouping there is always one row, if only of zeros.
  const Groups zeros{{{}, {0, std::vector<Tally>(spec().aggregates.size())}}};
  const Groups& groups = groups_.empty() && spec().group_by.empty() ? zeros : groups_;
  status.groups = std::ssize(groups);
  size_t bytes = 0;
  for (const auto& group : groups) {
    if (std::ssize(status.rows) == spec().limit || bytes > max_table_bytes) break;
    bytes += resource::to_text(status.rows.emplace_back(row_of(group))).size();
  }

  status.locations = std::ssize(inputs_);
  status.stale = std::ssize(stale_);
  status.reporting = status.locations - status.stale;
  for (const std::string& name : stale_) {
    if (status.stale_names.size() == max_stale_names) break;
    status.stale_names.push_back(name);
  }
  for (const auto& [message, count] : failures_) {
    status.failed += count;
    if (status.errors.size() < max_errors) status.errors.push_back({message, count});
  }
  return status;
}

}  // namespace keelson::summary
