#include "store/janitor.h"

#include <pthread.h>
#include <spdlog/spdlog.h>

#include "store/saved_index.h"

namespace keelson::store {
namespace {

constexpr size_t erasures_per_batch = 1024;
// Replaying this many records takes about a tenth of a second.
constexpr uint64_t changes_worth_saving = 100'000;
constexpr uint64_t garbage_worth_rewriting_bytes = uint64_t{16} << 20;

}  // namespace

Janitor::Janitor(State& state, const StoreOptions& options, Committer& committer,
                 CommitQueue& queue, Revision saved_index, uint64_t saved_changes)
    : state_(state),
      options_(options),
      committer_(committer),
      queue_(queue),
      saved_index_(saved_index),
      saved_changes_(saved_changes),
      thread_([this] { serve(); }) {}

Janitor::~Janitor() {
  stopping_ = true;
  wake();
  thread_.join();
}

void Janitor::wake() {
  const std::lock_guard lock(wake_mutex_);
  has_news_ = true;
  woken_.notify_one();
}

void Janitor::serve() {
  pthread_setname_np(pthread_self(), "keelson-janitor");
  std::string last_failure;
  while (true) {
    std::unique_lock lock(wake_mutex_);
    woken_.wait_for(lock, std::chrono::seconds(1), [&] { return has_news_; });
    has_news_ = false;
    lock.unlock();
    if (stopping_) return;

    committer_.sync_mark();
    const Result<> tidied = tidy();
    const std::string failure = tidied ? "" : tidied.error().message;
    if (!tidied && !stopping_ && failure != last_failure) {
      spdlog::warn("background work failed, and will be tried again: {}", failure);
    }
    last_failure = failure;
  }
}

Result<> Janitor::tidy() {
  const std::lock_guard lock(work_mutex_);
  KEELSON_TRY(sweep());
  KEELSON_TRY(apply_retention());
  KEELSON_TRY(sweep());
  // Rewriting costs as much as the live data, so wait for garbage in proportion to it.
  const uint64_t enough =
      std::max(garbage_worth_rewriting_bytes, used_bytes(state_.index.totals()) / 4);
  if (garbage_bytes_ >= (state_.failure() ? 1 : enough)) KEELSON_TRY(give_back_space());
  return index_is_stale() && !state_.failure() ? save() : Result<>();
}

Result<> Janitor::reclaim() {
  const std::lock_guard lock(work_mutex_);
  // Reads that began before the floor rose end within moments. A view may not, and keeps its part.
  for (int waits = 0; waits < 1000 && state_.pinned_floor() < state_.floor; ++waits) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  if (saved_index_ && saved_index_ < state_.floor && !state_.failure()) KEELSON_TRY(save());
  KEELSON_TRY(sweep());
  return state_.floor.load() ? give_back_space() : Result<>();
}

Result<> Janitor::apply_retention() {
  const Retention& retention = options_.retention;
  const Reader reader = state_.reader();
  const Timeline& timeline = reader.epoch->timeline;
  Revision floor = floor_by_age(reader);
  if (retention.revisions > 0 &&
      timeline.retained(reader.head) - 1 - retention.revisions > retention.revisions / 10) {
    floor = std::max(floor, timeline.back_from(reader.head, retention.revisions));
  }
  // Until the last step has been swept, the excess says nothing of how much further to go.
  const uint64_t history = history_bytes(state_.index.totals());
  if (retention.bytes > 0 && history > retention.bytes && swept_.floor == timeline.floor()) {
    const double share = 0.9 * static_cast<double>(retention.bytes) / static_cast<double>(history);
    const auto kept =
        static_cast<double>(timeline.retained(reader.head) - 1) * std::max(share, 0.5);
    const Revision next = timeline.back_from(reader.head, static_cast<int64_t>(kept));
    if (next > timeline.floor()) wake();
    floor = std::max(floor, next);
  }
  if (floor <= timeline.floor()) return {};
  return queue_.run<void>(0, [floor](Batch& batch) {
    return floor > batch.timeline().floor() ? batch.compact(floor) : Result<>();
  });
}

Revision Janitor::floor_by_age(const Reader& reader) {
  using std::chrono::seconds;
  const seconds age = options_.retention.age;
  // After a leap forward, recent history only looks old.
  const auto now = committer_.trusted_time(age);
  if (age <= seconds{} || !now) return {};
  const seconds pause = std::clamp<seconds>(age / 24, seconds(1), std::chrono::hours(1));
  if (aged_at_ && std::chrono::abs(*now - *aged_at_) < pause) return {};
  aged_at_ = now;
  return reader.revision_at(*now - age).value_or(Revision{});
}

bool Janitor::index_is_stale() const {
  const IndexTotals totals = state_.index.totals();
  const uint64_t enough =
      std::max(changes_worth_saving, static_cast<uint64_t>(totals.versions) / 4);
  return totals.changes - saved_changes_ >= enough &&
         std::chrono::steady_clock::now() >= next_save_;
}

Result<> Janitor::save() {
  const auto start = std::chrono::steady_clock::now();
  const uint64_t changes = state_.index.totals().changes;
  const Reader reader = state_.reader();
  // Whichever file a failure leaves, it is no older than this.
  if (!saved_index_) saved_index_ = reader.head;
  const Result<> saved = save_index(options_.files, store_path(options_.directory), reader);
  // At most a twentieth of the time goes to saving.
  next_save_ = start + (std::chrono::steady_clock::now() - start) * 20;
  KEELSON_TRY(saved);
  saved_index_ = reader.head;
  saved_changes_ = changes;
  return {};
}

// A key's records go oldest first, so that no crash leaves a put without the erasure after it.
Result<> Janitor::sweep() {
  const Revision floor = state_.pinned_floor();
  const Horizon horizon{floor, saved_index_ ? std::min(saved_index_, floor) : floor};
  if (horizon == swept_) return {};
  std::vector<DeadKey> keys;
  std::vector<Position> positions;
  for (Index::Resume from = ""; from;) {
    uint64_t bytes = 0;
    while (from && positions.size() < erasures_per_batch) {
      from = state_.index.visit_all(*from, [&](std::string_view key, const KeyHistory& history) {
        const auto dead = history.versions().first(history.count_dead(horizon));
        if (!dead.empty()) keys.push_back({std::string(key), dead.size()});
        for (const Version& version : dead) {
          positions.push_back(version.position());
          bytes += version.bytes + sizeof version;
        }
        return positions.size() < erasures_per_batch;
      });
    }
    KEELSON_TRY(erase_records(std::exchange(positions, {})));
    for (const DeadKey& dead : std::exchange(keys, {})) {
      state_.index.drop_oldest(dead.key, dead.versions);
    }
    garbage_bytes_ += bytes;
  }
  swept_ = horizon;
  return {};
}

Result<> Janitor::erase_records(std::span<const Position> positions) {
  while (!positions.empty()) {
    if (stopping_) return fail(Code::unavailable, "the store is closing");
    const auto part = positions.first(std::min(positions.size(), erasures_per_batch));
    KEELSON_TRY(queue_.run<void>(0, [part](Batch& batch) {
      for (const Position position : part) batch.erase_record(position);
      return Result<>();
    }));
    positions = positions.subspan(part.size());
  }
  return {};
}

Result<> Janitor::give_back_space() {
  KEELSON_TRY(state_.reader().epoch->database->reclaim(state_.floor, stopping_));
  garbage_bytes_ = 0;
  return {};
}

}  // namespace keelson::store
