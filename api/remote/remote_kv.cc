#include "api/remote/remote_kv.h"

#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <utility>

#include "api/net/worker_pool.h"
#include "api/remote/cluster.h"
#include "api/remote/remote_watcher.h"

namespace keelson::remote {
namespace {

namespace pb = proto::pb;

constexpr std::string_view txn_path = "/etcdserverpb.KV/Txn";

std::pair<pb::TxnRequest, Repeat> to_request(Txn txn) {
  const Repeat repeat = is_read_only(txn) ? Repeat::harmless : Repeat::never;
  pb::TxnRequest request;
  proto::to_wire(std::move(txn), request);
  return {std::move(request), repeat};
}

Result<Outcome> to_outcome(Result<pb::TxnResponse> reply) {
  KEELSON_TRY(reply);
  return proto::from_wire(std::move(*reply));
}

tl::unexpected<Error> no_such_lease(LeaseId id) {
  return fail(Code::lease_not_found, "lease {:x} has expired, or never existed", id.value);
}

class RemoteKv final : public Kv {
 public:
  RemoteKv(std::unique_ptr<Cluster> cluster, size_t max_pending)
      : max_pending_(max_pending), completions_(1, max_pending), cluster_(std::move(cluster)) {}

  ~RemoteKv() override {
    std::unique_lock lock(mutex_);
    all_done_.wait(lock, [this] { return pending_ == 0; });
  }

  Result<RangeOutcome> range(const Range& range) override {
    pb::RangeRequest request;
    proto::to_wire(Range(range), request);
    KEELSON_LET(reply, cluster_->wait_for<pb::RangeResponse>("/etcdserverpb.KV/Range", request,
                                                             Repeat::harmless));
    return proto::from_wire(std::move(reply));
  }

  Result<Outcome> commit(Txn txn) override {
    KEELSON_TRY(check_txn(txn));
    const auto [request, repeat] = to_request(std::move(txn));
    return to_outcome(cluster_->wait_for<pb::TxnResponse>(txn_path, request, repeat));
  }

  void commit(Txn txn, Done<Outcome> done) override {
    const auto admitted = check_txn(txn).and_then([this] { return admit(); });
    if (!admitted) return done(fail(admitted.error()));
    const auto [request, repeat] = to_request(std::move(txn));
    cluster_->call<pb::TxnResponse>(
        txn_path, request, repeat,
        [this, done = std::move(done)](Result<pb::TxnResponse> reply) mutable {
          complete(std::move(done), to_outcome(std::move(reply)));
        });
  }

  Result<> compact(Revision revision) override {
    pb::CompactionRequest request;
    request.set_revision(revision.value);
    KEELSON_TRY(cluster_->wait_for<pb::CompactionResponse>("/etcdserverpb.KV/Compact", request,
                                                           Repeat::never));
    return {};
  }

  Result<Lease> grant(LeaseId id, std::chrono::seconds ttl) override {
    pb::LeaseGrantRequest request;
    request.set_id(id.value);
    request.set_ttl(ttl.count());
    KEELSON_LET(reply, cluster_->wait_for<pb::LeaseGrantResponse>("/etcdserverpb.Lease/LeaseGrant",
                                                                  request, Repeat::never));
    const std::chrono::seconds granted(reply.ttl());
    return Lease{.id = {reply.id()}, .ttl = granted, .remaining = granted};
  }

  Result<Revision> revoke(LeaseId id) override {
    pb::LeaseRevokeRequest request;
    request.set_id(id.value);
    KEELSON_LET(reply, cluster_->wait_for<pb::LeaseRevokeResponse>(
                           "/etcdserverpb.Lease/LeaseRevoke", request, Repeat::never));
    return Revision{reply.header().revision()};
  }

  // A stream with one message each way looks just like a unary call.
  Result<Lease> renew(LeaseId id) override {
    pb::LeaseKeepAliveRequest request;
    request.set_id(id.value);
    KEELSON_LET(reply, cluster_->wait_for<pb::LeaseKeepAliveResponse>(
                           "/etcdserverpb.Lease/LeaseKeepAlive", request, Repeat::harmless));
    if (reply.ttl() <= 0) return no_such_lease(id);
    const std::chrono::seconds ttl(reply.ttl());
    return Lease{.id = id, .ttl = ttl, .remaining = ttl};
  }

  Result<Lease> lease(LeaseId id, bool with_keys) override {
    pb::LeaseTimeToLiveRequest request;
    request.set_id(id.value);
    request.set_keys(with_keys);
    KEELSON_LET(reply, cluster_->wait_for<pb::LeaseTimeToLiveResponse>(
                           "/etcdserverpb.Lease/LeaseTimeToLive", request, Repeat::harmless));
    if (reply.ttl() < 0) return no_such_lease(id);
    Lease lease{.id = id,
                .ttl = std::chrono::seconds(reply.grantedttl()),
                .remaining = std::chrono::seconds(reply.ttl()),
                .keys = {reply.keys().begin(), reply.keys().end()}};
    std::ranges::sort(lease.keys);
    return lease;
  }

  Result<std::unique_ptr<Watcher>> watch(WatchSpec spec, Wake wake) override {
    return open_watcher(*cluster_, std::move(spec), std::move(wake));
  }

 private:
  Result<> admit() {
    const std::lock_guard lock(mutex_);
    if (pending_ == max_pending_) {
      return fail(Code::overloaded, "{} writes are already waiting for etcd", pending_);
    }
    ++pending_;
    return {};
  }

  // A completion may read, which waits for the loop, so it cannot run there.
  void complete(Done<Outcome> done, Result<Outcome> outcome) {
    const bool queued =
        completions_.submit([this, done = std::move(done), outcome = std::move(outcome)]() mutable {
          const absl::Cleanup count_down = [this] {
            const std::lock_guard lock(mutex_);
            if (--pending_ == 0) all_done_.notify_all();
          };
          done(std::move(outcome));
        });
    invariant(queued, "there is room for the completion of every admitted commit");
  }

  const size_t max_pending_;
  std::mutex mutex_;
  std::condition_variable all_done_;
  size_t pending_ = 0;
  net::WorkerPool completions_;
  std::unique_ptr<Cluster> cluster_;
};

}  // namespace

std::string going_back_advice(Revision seen) {
  return fmt::format(
      "the etcd cluster has gone back in time from revision {}, and would give out the same "
      "revisions again. Stop every instance, and restore it with `etcdutl snapshot restore "
      "--bump-revision 1000000000 --mark-compacted`",
      seen);
}

Result<std::unique_ptr<Kv>> make_kv(const Options& options) {
  KEELSON_LET(cluster, Cluster::create(options));
  return std::make_unique<RemoteKv>(std::move(cluster), options.max_pending_commits);
}

}  // namespace keelson::remote
