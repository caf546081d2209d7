#include "api/resource/committer.h"

#include <absl/random/random.h>

#include <optional>

#include "api/resource/keys.h"

namespace keelson::resource {
namespace {

constexpr int max_attempts = 1000;
constexpr std::size_t retry_threads = 2;
// An Event lives up to this fraction longer than its time to live.
constexpr int lease_sharing_divisor = 60;

bool may_be_outdated(const Status& refusal) {
  return refusal.reason != Reason::conflict && refusal.reason != Reason::already_exists &&
         refusal.reason != Reason::unavailable;
}

}  // namespace

struct Committer::Job {
  Commit commit;
  Wanted wanted;
  Committed done;
  std::optional<Stage> stage = {};
  int attempts = 0;
  bool heads_line = false;
  LeaseId lease = {};
  LeaseId lost_lease = {};

  // The key of the first object written. Empty, which is no line, if its name is yet to be made.
  [[nodiscard]] std::string line() const {
    if (commit.writes.empty()) return "";
    const Write& write = commit.writes.front();
    const std::string_view name = write.ref.name.empty() ? name_of(write.body) : write.ref.name;
    return name.empty() ? "" : keys::prefix(write.ref.type, write.ref.ns).append(name);
  }
};

Committer::Committer(Kv& kv, Catalog& catalog, const RegistryOptions& options)
    : kv_(kv), catalog_(catalog), options_(options), workers_(retry_threads, max_in_flight) {}

Committer::~Committer() {
  std::unique_lock lock(mutex_);
  drained_.wait(lock, [this] { return in_flight_ == 0; });
}

void Committer::commit(Commit commit, Wanted wanted, Committed done) {
  auto job = std::make_shared<Job>(Job{std::move(commit), wanted, std::move(done)});
  std::unique_lock lock(mutex_);
  if (in_flight_ >= max_in_flight) {
    lock.unlock();
    return job->done(refuse(Reason::too_many_requests, "too many writes are waiting; try again"));
  }
  ++in_flight_;
  if (!lines_.empty()) {
    if (const auto line = lines_.find(job->line()); line != lines_.end()) {
      return line->second.push_back(std::move(job));
    }
  }
  lock.unlock();
  attempt(job);
}

void Committer::attempt(const JobPtr& job) {
  Reply<Txn> txn = prepare(*job);
  // No transaction checks a refusal, and another server may have changed a definition just now.
  if (!txn && job->attempts == 1 && !kv_.is_embedded() && may_be_outdated(txn.error())) {
    txn = prepare(*job);
  }
  if (!txn) return finish(job, fail(std::move(txn.error())));
  kv_.commit(std::move(*txn),
             [this, job](const Result<Outcome>& outcome) { on_outcome(job, outcome); });
}

Reply<Txn> Committer::prepare(Job& job) try {
  const bool first = job.attempts++ == 0;
  Stage& stage =
      job.stage.emplace(kv_, catalog_, namespaces_, options_.checks, options_.now(), first);
  if (job.commit.term) KEELSON_TRY(stage.require_term(job.commit.term));
  for (const Guard& guard : job.commit.guards) KEELSON_TRY(stage.add(guard));
  for (const Write& write : job.commit.writes) KEELSON_TRY(stage.add(write));
  if (job.wanted == Wanted::text) stage.drop_parsed_objects();
  if (stage.writes_expiring_objects() && !job.commit.dry_run) {
    KEELSON_LET(lease, event_lease(job.lost_lease));
    job.lease = lease;
  }
  return stage.take_txn(job.lease, job.commit.dry_run);
} catch (const Json::exception& problem) {
  return unexpected_form(problem.id);
}

void Committer::on_outcome(const JobPtr& job, const Result<Outcome>& outcome) {
  if (!outcome && outcome.error().code != Code::lease_not_found) {
    return finish(job, fail(outcome.error()));
  }
  if (!outcome) job->lost_lease = job->lease;
  if (!outcome || !outcome->succeeded) return retry(job);

  const bool dry_run = job->commit.dry_run;
  const Revision revision = dry_run ? Revision{} : outcome->revision;
  if (dry_run || !job->stage->writes_definitions()) {
    return finish(job, job->stage->take_changes(revision));
  }
  // Whoever hears of the commit must find the kind as it now is. If the refresh fails, the commit
  // still stands, and the catalog catches up by itself.
  in_background([this, job, revision] {
    std::ignore = catalog_.refresh();
    finish(job, job->stage->take_changes(revision));
  });
}

void Committer::retry(const JobPtr& job) {
  if (job->attempts >= max_attempts) {
    return finish(job, refuse(Reason::conflict, "the objects keep changing; try again"));
  }
  if (!job->heads_line && !job->line().empty()) {
    const std::lock_guard lock(mutex_);
    const auto [line, is_new] = lines_.try_emplace(job->line());
    if (!is_new) return line->second.push_back(job);
    job->heads_line = true;
  }
  in_background([this, job] { attempt(job); });
}

void Committer::finish(const JobPtr& job, Reply<std::vector<Change>> result) {
  std::exchange(job->done, nullptr)(std::move(result));
  const std::lock_guard lock(mutex_);
  if (--in_flight_ == 0) drained_.notify_all();
  if (!job->heads_line) return;
  const auto line = lines_.find(job->line());
  if (line->second.empty()) return lines_.erase(line);
  JobPtr next = std::move(line->second.front());
  line->second.pop_front();
  next->heads_line = true;
  in_background([this, next = std::move(next)] { attempt(next); });
}

void Committer::in_background(net::Task task) {
  invariant(workers_.submit(std::move(task)), "the pool has room for every commit in flight");
}

Reply<LeaseId> Committer::event_lease(LeaseId lost) {
  const std::lock_guard lock(lease_mutex_);
  const auto now = std::chrono::steady_clock::now();
  if (lease_ && lease_ != lost && now < lease_shared_until_) return lease_;
  const std::chrono::seconds sharing = options_.event_ttl / lease_sharing_divisor;
  // A negative id sets it apart from the leases of etcd's clients, who may not touch it.
  absl::BitGen random;
  const LeaseId id{-absl::Uniform<std::int64_t>(random, 1, INT64_MAX)};
  KEELSON_LET(lease, kv_.grant(id, options_.event_ttl + sharing));
  lease_ = lease.id;
  lease_shared_until_ = now + sharing;
  return lease_;
}

}  // namespace keelson::resource
