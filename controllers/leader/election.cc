#include "controllers/leader/election.h"

#include <absl/random/random.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <condition_variable>
#include <ctime>
#include <mutex>
#include <thread>
#include <tuple>
#include <utility>

#include "api/resource/keys.h"
#include "controllers/leader/roster.h"

namespace keelson::leader {
namespace {

constexpr int pulses_per_timeout = 5;
constexpr int retries_per_timeout = 50;
constexpr std::chrono::milliseconds first_look_for_acknowledgements{2};
constexpr std::chrono::milliseconds longest_look_for_acknowledgements{100};

// Unlike the steady clock, it runs on while the machine is suspended.
Instant boot_time() {
  timespec now{};
  clock_gettime(CLOCK_BOOTTIME, &now);
  return std::chrono::seconds(now.tv_sec) +
         std::chrono::duration_cast<Instant>(std::chrono::nanoseconds(now.tv_nsec));
}

std::string records_prefix() { return fmt::format("{}instances/", resource::keys::cluster); }

const std::vector<Entry>& entries_of(const Outcome& outcome, size_t op) {
  return std::get<RangeOutcome>(outcome.ops.at(op)).entries;
}

class KvElection final : public Election {
 public:
  KvElection(Kv& kv, ElectionOptions options)
      : kv_(kv),
        options_(std::move(options)),
        key_(fmt::format("{}{:016x}", records_prefix(), absl::Uniform<uint64_t>(absl::BitGen()))),
        roster_(options_.timeout) {}

  ~KvElection() override { KvElection::leave(); }
  KvElection(const KvElection&) = delete;
  KvElection& operator=(const KvElection&) = delete;

  Result<> join(Instance self, std::string place) override {
    std::unique_lock lock(mutex_);
    own_ = {std::move(self), std::move(place), own_.followed};
    thread_ = std::jthread([this](const std::stop_token& stop) { keep_pulsing(stop); });
    // The first pulses may meet a member that is down, or an election of etcd's own.
    if (!changed_.wait_for(lock, 2 * options_.timeout, [&] { return roster_.find(key_); })) {
      return fail(Code::unavailable, "cannot write to the store: {}", failure_);
    }
    const auto is_settled = [&] { return namesake() == nullptr || namesake()->has_pulsed; };
    changed_.wait_for(lock, 3 * options_.timeout, is_settled);
    return check_name();
  }

  void stand() override {
    std::unique_lock lock(mutex_);
    stands_ = true;
    const uint64_t second_round = rounds_ + 2;  // The first may have begun already.
    while (rounds_ < second_round && failure_.empty()) {
      is_urgent_ = true;
      changed_.notify_all();
      changed_.wait(lock, [&, before = rounds_] { return rounds_ != before; });
    }
  }

  void leave() override {
    if (!thread_.joinable()) return;
    thread_.request_stop();
    thread_.join();
    {
      const std::lock_guard lock(mutex_);
      term_.reset();
      healthy_until_ = heard_until_ = {};
      failure_ = "this instance is stopping";
    }
    const std::string leader_key(resource::keys::leader);
    Txn txn = Txn{}.erase(leader_key).erase(key_);
    txn.compares = {{.keys = {leader_key, {}}, .target = Compare::Target::value, .value = key_}};
    txn.failure = Txn{}.erase(key_).success;
    // If this fails, the others wait out the silence.
    std::ignore = kv_.commit(std::move(txn));
  }

  [[nodiscard]] std::optional<Term> term() const override {
    const std::lock_guard lock(mutex_);
    return boot_time() < certain_until_ ? term_ : std::nullopt;
  }

  [[nodiscard]] std::optional<Instance> leader() const override {
    const std::lock_guard lock(mutex_);
    return known_leader_;
  }

  [[nodiscard]] std::vector<Instance> others() const override {
    std::vector<Instance> alive;
    const std::lock_guard lock(mutex_);
    for (const auto& [key, sighting] : roster_.all()) {
      if (key != key_ && !is_gone(sighting)) alive.push_back(sighting.record.instance);
    }
    std::ranges::sort(alive, {}, &Instance::name);
    return alive;
  }

  void acknowledge(Revision revision) override {
    const std::lock_guard lock(mutex_);
    if (std::exchange(own_.followed, revision) == revision) return;
    if (revision >= wanted_) healthy_until_ = std::max(healthy_until_, heard_until_);
    is_urgent_ = true;
    changed_.notify_all();
  }

  [[nodiscard]] Result<> health() const override {
    const std::lock_guard lock(mutex_);
    if (boot_time() < healthy_until_) return check_name();
    return fail(Code::unavailable, "this instance is out of touch with its store{}{}",
                failure_.empty() ? "" : ": ", failure_);
  }

  void await_others(Revision revision) override {
    const Instant deadline = boot_time() + options_.timeout;
    auto pause = first_look_for_acknowledgements;
    while (boot_time() < deadline) {
      const auto records = kv_.range({.keys = KeyRange::prefix(records_prefix())});
      if (records && have_followed(records->entries, revision)) return;
      std::this_thread::sleep_for(pause);
      pause = std::min(2 * pause, longest_look_for_acknowledgements);
    }
  }

  [[nodiscard]] Revision last_pulse() const override {
    const std::lock_guard lock(mutex_);
    const Sighting* own = roster_.find(key_);
    return own != nullptr ? own->written : Revision{};
  }

 private:
  void keep_pulsing(const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      const Result<> done = pulse().and_then([this] { return act(); });
      if (take_news() && options_.on_change) options_.on_change();
      std::unique_lock lock(mutex_);
      if (done.has_value() != failure_.empty()) {
        done ? spdlog::info("the store answers again")
             : spdlog::warn("cannot write to the store: {}", done.error().message);
      }
      failure_ = done ? "" : done.error().message;
      ++rounds_;
      changed_.notify_all();
      const Instant pause = done ? time_to_next_pulse() : options_.timeout / retries_per_timeout;
      changed_.wait_for(lock, stop, pause, [this] { return is_urgent_; });
    }
  }

  Result<> pulse() {
    std::unique_lock lock(mutex_);
    is_urgent_ = false;
    Txn txn = Txn{}.put(key_, to_text(own_));
    const bool was_away = !failure_.empty() || boot_time() >= heard_until_;
    lock.unlock();
    if (was_away && options_.on_contact) KEELSON_TRY(options_.on_contact());
    txn.success.emplace_back(Range{.keys = KeyRange::prefix(records_prefix())});
    txn.success.emplace_back(Range{.keys = {std::string(resource::keys::leader), {}}});
    if (!options_.followed_key.empty()) {
      txn.success.emplace_back(Range{.keys = {options_.followed_key, {}}, .keys_only = true});
    }
    txn.success.emplace_back(Put{std::string(pulse_key), {}});
    const Instant sent = boot_time();
    KEELSON_LET(outcome, kv_.commit(std::move(txn)));

    lock.lock();
    const Instant now = boot_time();
    roster_.note(entries_of(outcome, 1), now);
    const Entry seat = entries_of(outcome, 2).empty() ? Entry{} : entries_of(outcome, 2).front();
    const Sighting* holder = roster_.find(seat.value);
    const Revision written = holder != nullptr ? holder->written : Revision{};
    if (seat.mod_revision != seat_.mod_revision || written != holder_written_) seat_since_ = now;
    seat_ = seat;
    holder_written_ = written;
    // A term that has once been in doubt is over, even if nobody has taken the place.
    if (term_ && term_->number == seat_.mod_revision && now < certain_until_) {
      certain_until_ = sent + certainty();
    } else {
      term_.reset();
    }
    const bool follows = !options_.followed_key.empty() && !entries_of(outcome, 3).empty();
    wanted_ = follows ? entries_of(outcome, 3).front().mod_revision : Revision{};
    heard_until_ = sent + certainty();
    if (own_.followed >= wanted_) healthy_until_ = heard_until_;
    return {};
  }

  // Takes the leader's place if it is free. A leader removes the records of those who are gone.
  Result<> act() {
    std::unique_lock lock(mutex_);
    const bool claims = !term_ && stands_ && is_seat_free() && namesake() == nullptr;
    Txn txn = claims ? claim() : term_ ? tidying() : Txn{};
    lock.unlock();
    if (txn.success.empty()) return {};
    const Instant sent = boot_time();
    KEELSON_LET(outcome, kv_.commit(std::move(txn)));
    if (!claims) return {};
    lock.lock();
    if (!outcome.succeeded) {
      is_urgent_ = true;
      return {};
    }
    seat_ = {.value = key_, .mod_revision = outcome.revision};
    term_ = Term{outcome.revision, system_clock()->elapsed()};
    certain_until_ = sent + certainty();
    return {};
  }

  // Returns whether `on_change` is due.
  bool take_news() {
    const std::lock_guard lock(mutex_);
    if (term_ && boot_time() >= certain_until_) term_.reset();
    const Sighting* holder = roster_.find(seat_.value);
    const bool is_held =
        holder != nullptr && (seat_.value == key_ ? term_.has_value() : !is_gone(*holder));
    const auto leader = is_held ? std::optional(holder->record.instance) : std::nullopt;
    const Revision term = term_ ? term_->number : Revision{};
    if (leader == known_leader_ && term == known_term_) return false;
    if (term) {
      spdlog::info("this instance is the leader, in term {}", term);
    } else if (known_term_) {
      spdlog::warn("this instance is no longer the leader");
    } else if (leader) {
      spdlog::info("the leader is {}", leader->name);
    }
    known_leader_ = leader;
    known_term_ = term;
    return true;
  }

  // The rest are called with the lock held.

  [[nodiscard]] Instant certainty() const { return Instant(options_.timeout) * 9 / 10; }

  [[nodiscard]] bool is_gone(const Sighting& other) const {
    return roster_.is_silent(other) || (!own_.place.empty() && other.record.place == own_.place);
  }

  [[nodiscard]] Instant seat_free_at() const { return seat_since_ + options_.timeout; }

  [[nodiscard]] bool is_seat_free() const {
    if (!seat_.mod_revision || seat_.value == key_) return true;
    const Sighting* holder = roster_.find(seat_.value);
    const bool is_predecessor =
        holder != nullptr && !own_.place.empty() && holder->record.place == own_.place;
    return is_predecessor || boot_time() >= seat_free_at();
  }

  [[nodiscard]] Instant time_to_next_pulse() const {
    const Instant usual = options_.timeout / pulses_per_timeout;
    const Instant until_free = seat_free_at() - boot_time();
    return term_ || until_free <= Instant() ? usual : std::min(usual, until_free);
  }

  [[nodiscard]] Txn claim() const {
    const std::string leader_key(resource::keys::leader);
    Txn txn = Txn{}.if_unchanged(leader_key, seat_.mod_revision).put(leader_key, key_);
    if (seat_.value.empty() || seat_.value == key_) return txn;
    return std::move(txn).if_unchanged(seat_.value, holder_written_);
  }

  [[nodiscard]] Txn tidying() const {
    for (const auto& [key, sighting] : roster_.all()) {
      if (key != key_ && is_gone(sighting))
        return Txn{}.if_unchanged(key, sighting.written).erase(key);
    }
    return {};
  }

  // An instance that has had this one's name for longer, and may be alive.
  [[nodiscard]] const Sighting* namesake() const {
    const Sighting* own = roster_.find(key_);
    for (const auto& [key, other] : roster_.all()) {
      if (own != nullptr && other.created < own->created && !is_gone(other) &&
          other.record.instance.name == own_.instance.name) {
        return &other;
      }
    }
    return nullptr;
  }

  [[nodiscard]] Result<> check_name() const {
    const Sighting* other = namesake();
    if (other == nullptr) return {};
    return fail(Code::already_exists,
                "the instance at {} is named {} too; give each a data directory of its own, never "
                "a copy of another's, and a --node-name of its own",
                other->record.instance.url, own_.instance.name);
  }

  // This one takes the lock itself.
  [[nodiscard]] bool have_followed(const std::vector<Entry>& records, Revision revision) const {
    Roster fresh(options_.timeout);
    fresh.note(records, {});
    const std::lock_guard lock(mutex_);
    return std::ranges::all_of(fresh.all(), [&](const auto& named) {
      const auto& [key, other] = named;
      const Sighting* known = roster_.find(key);
      return key == key_ || other.record.followed >= revision ||
             (known != nullptr && known->written == other.written && is_gone(*known));
    });
  }

  Kv& kv_;
  const ElectionOptions options_;
  const std::string key_;

  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  Record own_;
  Roster roster_;
  Entry seat_;               // The leader's key, as last read.
  Revision holder_written_;  // The leader's last pulse.
  Instant seat_since_{};     // When either of those was last seen to change.
  std::optional<Term> term_;
  Instant certain_until_{};
  Revision wanted_;  // Of the followed key.
  Instant heard_until_{};
  Instant healthy_until_{};
  std::optional<Instance> known_leader_;
  Revision known_term_;
  std::string failure_;  // Of the last round.
  uint64_t rounds_ = 0;
  bool stands_ = false;
  bool is_urgent_ = false;
  std::jthread thread_;
};

}  // namespace

std::unique_ptr<Election> Election::create(Kv& kv, ElectionOptions options) {
  return std::make_unique<KvElection>(kv, std::move(options));
}

}  // namespace keelson::leader
