#include "tools/drill/check/chronicle.h"

#include <algorithm>

#include "tools/drill/report/text.h"

namespace keelson::drill {
namespace {

// A longer wait between two writes is an outage, in which an archive cannot catch up either.
constexpr Elapsed longest_serving_gap = std::chrono::milliseconds(100);

std::string describe_event(const Event& event) {
  if (event.type == Event::Type::put) return describe(event.entry.key, event.entry);
  return fmt::format("the deletion of {} at revision {}", event.entry.key,
                     event.entry.mod_revision);
}

Event event_of(const KeyChange& change, Revision revision) {
  if (change.after) return {Event::Type::put, *change.after};
  return {Event::Type::erase, {.key = change.key, .mod_revision = revision}};
}

}  // namespace

std::optional<Violation> Chronicle::append(LoadWrite write) {
  WriteEffect effect = apply_write(write, state_);
  std::optional<Violation> violation;
  if (write.answer && write.answer->before != effect.answer.before) {
    violation = {"a transaction read something other than the latest state",
                 {explain(write.key, write.revision.previous()), describe(write),
                  "it read " + describe(write.key, write.answer->before)}};
  } else if (write.answer && write.answer->held != effect.answer.held) {
    violation = {"a transaction took the wrong branch",
                 {explain(write.key, write.revision.previous()), describe(write),
                  write.answer->held ? "its condition held" : "its condition failed"}};
  }
  commits_.push_back({std::move(write), std::move(effect.changes)});
  while (commits_.size() > min_kept_commits &&
         commits_.back().write.ended - commits_.front().write.ended > min_kept_time) {
    first_ = commits_.front().write.revision;
    commits_.pop_front();
  }
  return violation;
}

std::optional<Violation> Chronicle::judge(const Glimpse& glimpse) const {
  KeyState expected = state_before(after(glimpse.revision));
  std::erase_if(expected, [&](const auto& item) { return !glimpse.keys.contains(item.first); });
  if (expected == glimpse.state) return std::nullopt;
  const std::vector<std::string> keys = keys_of(expected, glimpse.state);
  const std::string& key = *std::ranges::find_if(keys, [&](const std::string& candidate) {
    return find_key(expected, candidate) != find_key(glimpse.state, candidate);
  });
  return Violation{
      fmt::format("{} saw a state that the store did not have at that revision", glimpse.who),
      {explain(key, glimpse.revision),
       fmt::format("at {}, {} had {} as of revision {}", format_moment(glimpse.at), glimpse.who,
                   describe(key, find_key(glimpse.state, key)), glimpse.revision)}};
}

std::optional<Violation> Chronicle::judge(const Delivery& delivery) const {
  const auto told = [&](const std::string& what) {
    return fmt::format("at {}, {} went from revision {} to {}, {}", format_moment(delivery.at),
                       delivery.who, delivery.after, delivery.through, what);
  };
  auto got = std::ranges::find_if(
      delivery.events, [&](const Event& event) { return event.entry.mod_revision > first_; });
  for (auto commit = after(delivery.after), end = after(delivery.through); commit < end; ++commit) {
    for (const KeyChange& change : commit->changes) {
      const Event wanted = event_of(change, commit->write.revision);
      const bool has_more = got != delivery.events.end();
      if (has_more && got->type == wanted.type && got->entry == wanted.entry) {
        ++got;
        continue;
      }
      return Violation{
          fmt::format("{} missed an event", delivery.who),
          {describe(commit->write), "so it had to be told of " + describe_event(wanted),
           told(has_more ? "and in its place got " + describe_event(*got) : "without it")}};
    }
  }
  if (got == delivery.events.end()) return std::nullopt;
  return Violation{fmt::format("{} got an event that no write caused", delivery.who),
                   {told("and got " + describe_event(*got))}};
}

Stretch Chronicle::tail(Elapsed length) const {
  auto position = commits_.end();
  for (Elapsed passed{}; position != commits_.begin() && passed < length;) {
    --position;
    if (position == commits_.begin()) break;
    const Elapsed gap = position->write.ended - std::prev(position)->write.ended;
    passed += std::min(gap, longest_serving_gap);
  }
  Stretch stretch{.base = state_before(position)};
  if (position != commits_.begin()) stretch.keeps = std::prev(position)->write.revision;
  for (; position != commits_.end(); ++position) stretch.writes.push_back(position->write);
  return stretch;
}

Chronicle::Position Chronicle::after(Revision revision) const {
  return std::partition_point(commits_.begin(), commits_.end(), [&](const Committed& commit) {
    return commit.write.revision <= revision;
  });
}

KeyState Chronicle::state_before(const Position& position) const {
  KeyState state = state_;
  for (auto commit = commits_.end(); commit != position;) {
    for (const KeyChange& change : (--commit)->changes) set_key(state, change.key, change.before);
  }
  return state;
}

std::string Chronicle::explain(const std::string& key, Revision revision) const {
  for (auto commit = after(revision); commit != commits_.begin();) {
    for (const KeyChange& change : (--commit)->changes) {
      if (change.key != key) continue;
      return fmt::format("{}, and left {}", describe(commit->write), describe(key, change.after));
    }
  }
  return fmt::format("since revision {} the store has had {}", first_,
                     describe(key, find_key(state_before(commits_.begin()), key)));
}

}  // namespace keelson::drill
