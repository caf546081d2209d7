#include "tools/drill/check/ledger.h"

#include <algorithm>
#include <limits>

#include "tools/drill/report/text.h"

namespace keelson::drill {
namespace {

constexpr size_t max_backlog = 10'000;
constexpr size_t max_given_runs = 200'000;
constexpr size_t max_archive_tails = 16;

std::string describe_witness(const Witness& witness) {
  return fmt::format("at {}, {} revision {}", format_moment(witness.at),
                     witness.write == 0
                         ? "a read showed"
                         : fmt::format("write {} was acknowledged with", label_of(witness.write)),
                     witness.revision);
}

void extend(Stretch& stretch, const std::vector<LoadWrite>& writes) {
  stretch.writes.insert(stretch.writes.end(), writes.begin(), writes.end());
}

// Calls `take` with each value whose key is at most `horizon`, in order, and removes it.
template <typename Map, typename Take>
void take_until(Map& waiting, Revision horizon, const Take& take) {
  while (!waiting.empty() && waiting.begin()->first <= horizon) {
    take(waiting.begin()->second);
    waiting.erase(waiting.begin());
  }
}

}  // namespace

Ledger::Ledger(History& history, Findings& findings, Revision empty_at)
    : history_(history),
      findings_(findings),
      chronicle_({}, empty_at),
      latest_{empty_at, history.now()} {}

Witness Ledger::latest() const {
  const std::lock_guard lock(mutex_);
  return latest_;
}

Revision Ledger::last_write() const {
  const std::lock_guard lock(mutex_);
  return last_write_;
}

int64_t Ledger::acknowledged() const {
  const std::lock_guard lock(mutex_);
  return acknowledged_;
}

size_t Ledger::in_doubt() const {
  const std::lock_guard lock(mutex_);
  return open_.size();
}

bool Ledger::is_backlogged() const {
  const std::lock_guard lock(mutex_);
  return !open_.empty() &&
         waiting_writes_.size() + waiting_glimpses_.size() + waiting_deliveries_.size() >
             max_backlog;
}

void Ledger::begin(LoadWrite& write) {
  const std::lock_guard lock(mutex_);
  write.id = ++last_id_;
  write.begun = history_.now();
  write.floor = latest_.revision;
  open_.emplace(write.id, Open{write, latest_});
}

void Ledger::commit(const LoadWrite& write) {
  const std::lock_guard lock(mutex_);
  const Witness before = open_.extract(write.id).mapped().before;
  ++acknowledged_;
  findings_.judged(Checker::durability);
  give_out(write);
  if (is_known_ && write.revision <= before.revision) {
    findings_.report(Checker::linearizability, {"a write was ordered before an earlier call",
                                                {describe_witness(before), describe(write)}});
    is_known_ = false;
  }
  if (is_known_) is_known_ = waiting_writes_.emplace(write.revision, write).second;
  last_write_ = std::max(last_write_, write.revision);
  witness({write.revision, write.ended, write.id});
}

void Ledger::lose(const LoadWrite& write, Violation violation) {
  const std::lock_guard lock(mutex_);
  open_.erase(write.id);
  findings_.report(Checker::durability, std::move(violation));
  is_known_ = false;
  last_write_ = {};
}

void Ledger::read(const Witness& before, Revision head, Glimpse glimpse) {
  const std::lock_guard lock(mutex_);
  if (is_known_ && head < before.revision) {
    findings_.report(Checker::linearizability,
                     {"a read was stale",
                      {describe_witness(before),
                       fmt::format("{} then sent a read, which at {} showed revision {}",
                                   glimpse.who, format_moment(glimpse.at), head)}});
    return;
  }
  const Witness seen{head, glimpse.at};
  const Revision revision = glimpse.revision;
  waiting_glimpses_.emplace(revision, std::pair(Checker::linearizability, std::move(glimpse)));
  witness(seen);
}

void Ledger::compare(Checker checker, Glimpse glimpse) {
  const std::lock_guard lock(mutex_);
  if (going_back_) return;
  const Revision revision = glimpse.revision;
  waiting_glimpses_.emplace(revision, std::pair(checker, std::move(glimpse)));
  advance();
}

void Ledger::deliver(Delivery delivery) {
  const std::lock_guard lock(mutex_);
  if (going_back_) return;
  const Revision through = delivery.through;
  waiting_deliveries_.emplace(through, std::move(delivery));
  advance();
}

SavePoint Ledger::begin_save() {
  const std::lock_guard lock(mutex_);
  growing_saves_.push_back(saves_.size());
  saves_.push_back({{.base = chronicle_.state(), .keeps = latest_.revision}, is_known_});
  return SavePoint{growing_saves_.back()};
}

void Ledger::end_save(SavePoint point) {
  const std::lock_guard lock(mutex_);
  saves_.at(static_cast<size_t>(point)).ended = history_.now();
}

void Ledger::begin_going_back() {
  const std::lock_guard lock(mutex_);
  going_back_ = true;
}

void Ledger::end_going_back(const Setback& setback, KeyState found, Revision revision) {
  const std::lock_guard lock(mutex_);
  for (const size_t index : std::exchange(growing_saves_, {})) {
    extend(saves_[index].stretch, unordered_writes());
    saves_[index].is_known &= is_known_;
  }
  if (is_known_) judge_setback(setback, found);

  chronicle_ = Chronicle(std::move(found), revision);
  latest_ = {revision, history_.now()};
  last_write_ = {};
  open_.clear();
  waiting_writes_.clear();
  waiting_glimpses_.clear();
  waiting_deliveries_.clear();
  is_known_ = true;
  going_back_ = false;
}

void Ledger::close() {
  const std::lock_guard lock(mutex_);
  if (open_.empty()) advance_to({std::numeric_limits<int64_t>::max()});
}

void Ledger::witness(const Witness& seen) {
  if (seen.revision > latest_.revision) latest_ = seen;
  advance();
}

void Ledger::give_out(const LoadWrite& write) {
  findings_.judged(Checker::revisions);
  const auto next = given_.upper_bound(write.revision);
  auto run = next == given_.begin() ? given_.end() : std::prev(next);
  if (run != given_.end() && run->second.last >= write.revision) {
    const Given& given = run->second;
    findings_.report(
        Checker::revisions,
        {fmt::format("revision {} was given out twice", write.revision),
         {fmt::format(
              "between {} and {}, a write was acknowledged with each revision from {} to {}",
              format_moment(given.from), format_moment(given.until), run->first, given.last),
          describe(write)}});
    return;
  }
  if (run == given_.end() || run->second.last.next() != write.revision) {
    run = given_.emplace_hint(next, write.revision, Given{.from = write.ended});
  }
  run->second.last = write.revision;
  run->second.until = write.ended;
  if (next != given_.end() && next->first == write.revision.next()) {
    run->second.last = next->second.last;
    given_.erase(next);
  }
  if (given_.size() > max_given_runs) given_.erase(given_.begin());
}

// A write commits after whatever had been seen when it began, so all is known up to there.
void Ledger::advance() {
  advance_to(open_.empty() ? latest_.revision : open_.begin()->second.before.revision);
}

void Ledger::advance_to(Revision horizon) {
  if (!is_known_) {
    waiting_writes_.clear();
    waiting_glimpses_.clear();
    waiting_deliveries_.clear();
  }
  take_until(waiting_writes_, horizon, [this](const LoadWrite& write) { append(write); });
  take_until(waiting_glimpses_, horizon, [this](const std::pair<Checker, Glimpse>& waiting) {
    const auto& [checker, glimpse] = waiting;
    if (glimpse.revision < chronicle_.first()) return;
    if (checker != Checker::durability) findings_.judged(checker);  // That one counts writes.
    if (auto violation = chronicle_.judge(glimpse))
      findings_.report(checker, std::move(*violation));
  });
  take_until(waiting_deliveries_, horizon, [this](const Delivery& delivery) {
    findings_.judged(Checker::watches,
                     std::ranges::count_if(delivery.events, [this](const Event& event) {
                       return event.entry.mod_revision > chronicle_.first();
                     }));
    if (auto violation = chronicle_.judge(delivery)) {
      findings_.report(Checker::watches, std::move(*violation));
    }
  });
}

void Ledger::append(const LoadWrite& write) {
  // A write that began after a save had ended is not in it, and so neither is any later one.
  std::erase_if(growing_saves_, [&](size_t index) { return write.begun > saves_[index].ended; });
  for (const size_t index : growing_saves_) saves_[index].stretch.writes.push_back(write);
  findings_.judged(Checker::linearizability);
  if (auto violation = chronicle_.append(write)) {
    findings_.report(Checker::linearizability, std::move(*violation));
  }
}

std::vector<LoadWrite> Ledger::unordered_writes() const {
  std::vector<LoadWrite> writes;
  writes.reserve(waiting_writes_.size() + open_.size());
  for (const auto& [revision, write] : waiting_writes_) writes.push_back(write);
  for (const auto& [id, open] : open_) writes.push_back(open.write);
  return writes;
}

void Ledger::judge_setback(const Setback& setback, const KeyState& found) {
  // An archive that has had no time to follow the last setback still ends with what came before it.
  Stretch tail = chronicle_.tail(setback.max_loss);
  extend(tail, unordered_writes());
  if (tail.keeps) archive_tails_.clear();
  if (archive_tails_.size() == max_archive_tails) archive_tails_.pop_back();
  archive_tails_.push_front(std::move(tail));

  const bool values_only = setback.how == Setback::How::rewind;
  const Stretch unchanged{chronicle_.state(), unordered_writes(), latest_.revision};
  if (setback.may_fail && !judge_return(unchanged, found, values_only)) return;

  std::optional<Violation> violation;
  if (setback.to) {
    const Save& save = saves_.at(static_cast<size_t>(*setback.to));
    if (save.is_known) violation = judge_return(save.stretch, found, values_only);
  } else if (std::ranges::all_of(archive_tails_, [&](const Stretch& stretch) {
               return judge_return(stretch, found, values_only).has_value();
             })) {
    violation = judge_return(archive_tails_.front(), found, values_only);
  }
  if (violation) findings_.report(Checker::durability, std::move(*violation));
}

}  // namespace keelson::drill
