// api/resource/committer.h: takes commits to the Kv without waiting for the disk, and tries again
// when another write got between a commit's reads and its transaction.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/functional/any_invocable.h>

#include <chrono>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "api/net/worker_pool.h"
#include "api/resource/registry.h"
#include "api/resource/stage.h"

namespace keelson::resource {

// Runs once, on any thread. It must be quick.
using Committed = absl::AnyInvocable<void(Reply<std::vector<Change>>)>;

// Callable from any thread but the one on which the Kv completes commits.
class Committer {
 public:
  // Past this many, a commit is refused with `too_many_requests`.
  static constexpr std::size_t max_in_flight = 65'536;

  Committer(Kv& kv, Catalog& catalog, const RegistryOptions& options);
  // Waits for the commits in flight.
  ~Committer();

  // Makes the first attempt on the calling thread.
  void commit(Commit commit, Wanted wanted, Committed done);

 private:
  struct Job;
  using JobPtr = std::shared_ptr<Job>;

  void attempt(const JobPtr& job);
  [[nodiscard]] Reply<Txn> prepare(Job& job);
  void on_outcome(const JobPtr& job, const Result<Outcome>& outcome);
  void retry(const JobPtr& job);
  void finish(const JobPtr& job, Reply<std::vector<Change>> result);
  void in_background(net::Task task);
  [[nodiscard]] Reply<LeaseId> event_lease(LeaseId lost);

  Kv& kv_;
  Catalog& catalog_;
  const RegistryOptions& options_;
  ActiveNamespaces namespaces_;

  std::mutex mutex_;  // guards the next two members
  std::size_t in_flight_ = 0;
  // For each object that has had a conflict, the commits behind the one that is being tried. Taking
  // turns costs N attempts for N writers, where racing would cost N squared.
  absl::flat_hash_map<std::string, std::deque<JobPtr>> lines_;
  std::condition_variable drained_;

  // Events written at about the same time share one lease.
  std::mutex lease_mutex_;
  LeaseId lease_;
  std::chrono::steady_clock::time_point lease_shared_until_;

  net::WorkerPool workers_;
};

}  // namespace keelson::resource
