// The Lease service.

#include "api/etcd/method.h"

namespace keelson::etcd {
namespace {

void serve_grant(Call call, pb::LeaseGrantRequest& request) {
  Core& core = call.core();
  if (!core.policy.may_use_lease(call.caller(), {request.id()})) return call.fail(denied().value());
  if (Result<> quiet = core.check_alarms(true); !quiet) return call.fail(quiet.error());
  core.store.grant({request.id()}, std::chrono::seconds(request.ttl()),
                   core.when_done<Lease>([call = std::move(call)](Result<Lease> lease) mutable {
                     if (!lease) return call.fail(lease.error());
                     pb::LeaseGrantResponse reply;
                     reply.set_id(lease->id.value);
                     reply.set_ttl(lease->ttl.count());
                     call.reply(reply);
                   }));
}

void serve_revoke(Call call, pb::LeaseRevokeRequest& request) {
  Core& core = call.core();
  const LeaseId id{request.id()};
  if (!core.policy.may_use_lease(call.caller(), id) ||
      !core.allows_all(call.caller(), &auth::Policy::may_write,
                       core.store.lease(id, true).value_or(Lease{}))) {
    return call.fail(denied().value());
  }
  if (Result<> quiet = core.check_alarms(false); !quiet) return call.fail(quiet.error());
  core.store.revoke(
      id, core.when_done<Revision>([call = std::move(call)](Result<Revision> head) mutable {
        if (!head) return call.fail(head.error());
        pb::LeaseRevokeResponse reply;
        reply.mutable_header()->set_revision(head->value);
        call.reply(reply);
      }));
}

Result<pb::LeaseTimeToLiveResponse> time_to_live(Core& core, const auth::Caller& caller,
                                                 const pb::LeaseTimeToLiveRequest& request) {
  pb::LeaseTimeToLiveResponse reply;
  reply.set_id(request.id());
  reply.set_ttl(-1);
  Result<Lease> lease = core.store.lease({request.id()}, request.keys());
  if (!lease && lease.error().code == Code::lease_not_found) return reply;
  KEELSON_TRY(lease);
  if (!core.allows_all(caller, &auth::Policy::may_read, *lease)) return denied();
  reply.set_ttl(std::chrono::duration_cast<std::chrono::seconds>(lease->remaining).count());
  reply.set_grantedttl(lease->ttl.count());
  for (std::string& key : lease->keys) reply.add_keys(std::move(key));
  return reply;
}

// As in etcd, the list is refused to whoever may not read a key of any lease.
Result<pb::LeaseLeasesResponse> list_leases(Core& core, const auth::Caller& caller,
                                            const pb::LeaseLeasesRequest& /*request*/) {
  const bool sees_all = core.policy.may_administer(caller);
  pb::LeaseLeasesResponse reply;
  for (const Lease& lease : core.store.leases()) {
    if (!sees_all && !core.allows_all(caller, &auth::Policy::may_read,
                                      core.store.lease(lease.id, true).value_or(Lease{}))) {
      return denied();
    }
    reply.add_leases()->set_id(lease.id.value);
  }
  return reply;
}

// Answers each renewal in the order of the requests.
class KeepAliveStream final : public net::GrpcStream {
 public:
  using Request = pb::LeaseKeepAliveRequest;
  using Reply = pb::LeaseKeepAliveResponse;
  static constexpr bool takes_stream = true;

  KeepAliveStream(Core& core, net::ExchangePtr exchange)
      : core_(core), exchange_(std::move(exchange)) {}

  void on_message(std::string_view message) override {
    if (ending_) return;
    Request request;
    if (!proto::parse(message, request)) {
      ending_ = unreadable(request);
    } else if (Result<> started = renew({request.id()}); !started) {
      ending_ = grpc_status(started.error());
    }
  }

  void on_half_close() override { ending_ = ending_.value_or(net::GrpcStatus{}); }

  net::GrpcPull pull(net::GrpcWriter& out) override {
    for (; !renewals_.empty(); renewals_.pop_front()) {
      const Renewal& renewal = *renewals_.front();
      if (!renewal.done) return net::Pull::idle;
      if (!renewal.lease && renewal.lease.error().code != Code::lease_not_found) {
        return grpc_status(renewal.lease.error());
      }
      Reply reply;
      core_.stamp(*reply.mutable_header());
      reply.set_id(renewal.id.value);
      if (renewal.lease) reply.set_ttl(renewal.lease->ttl.count());
      out.write_proto(reply);
    }
    if (ending_) return *ending_;
    return net::Pull::idle;
  }

  void close() { renewals_.clear(); }

 private:
  struct Renewal {
    LeaseId id;
    Result<Lease> lease;
    std::atomic<bool> done = false;  // Hands `lease` over to the loop.
  };

  Result<> renew(LeaseId id) {
    KEELSON_LET(caller, core_.policy.identify(exchange_->request()));
    if (!core_.policy.may_use_lease(caller, id)) return denied();
    const auto renewal = renewals_.emplace_back(std::make_shared<Renewal>());
    renewal->id = id;
    core_.store.renew(id,
                      core_.when_done<Lease>([renewal, exchange = exchange_](Result<Lease> lease) {
                        renewal->lease = std::move(lease);
                        renewal->done = true;
                        exchange->wake();
                      }));
    return {};
  }

  Core& core_;
  const net::ExchangePtr exchange_;
  std::deque<std::shared_ptr<Renewal>> renewals_;
  std::optional<net::GrpcStatus> ending_;  // Follows the last answer.
};

}  // namespace

void add_lease_methods(Methods& methods, Core& core) {
  methods.unary<pb::LeaseGrantRequest>("etcdserverpb.Lease/LeaseGrant", "lease/grant", Access::user,
                                       serve_grant);
  methods.unary<pb::LeaseRevokeRequest>("etcdserverpb.Lease/LeaseRevoke", "lease/revoke",
                                        Access::user, serve_revoke);
  methods.stream<KeepAliveStream>("etcdserverpb.Lease/LeaseKeepAlive", "lease/keepalive", core);
  methods.slow<pb::LeaseTimeToLiveRequest>("etcdserverpb.Lease/LeaseTimeToLive", "lease/timetolive",
                                           Access::user, core.chores, time_to_live);
  methods.slow<pb::LeaseLeasesRequest>("etcdserverpb.Lease/LeaseLeases", "lease/leases",
                                       Access::user, core.readers, list_leases);
}

}  // namespace keelson::etcd
