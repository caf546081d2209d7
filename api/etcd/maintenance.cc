// The Maintenance service, but for snapshots, and gRPC's health service.
#include <xxhash.h>

#include "api/etcd/method.h"
#include "api/proto/health.pb.h"

namespace keelson::etcd {
namespace {

namespace health = grpc::health::v1;

Result<pb::StatusResponse> report_status(Core& core, const auth::Caller& /*caller*/,
                                         const pb::EmptyRequest& /*request*/) {
  const StoreStatus status = core.store.status();
  pb::StatusResponse reply;
  reply.set_version(std::string(protocol_version));
  reply.set_dbsize(static_cast<int64_t>(status.used_bytes));
  reply.set_dbsizeinuse(static_cast<int64_t>(status.used_bytes));
  reply.set_leader(core.member_id);
  reply.set_raftindex(static_cast<uint64_t>(status.head.value));
  reply.set_raftappliedindex(reply.raftindex());
  reply.set_raftterm(static_cast<uint64_t>(status.term.value));
  for (const Alarm& alarm : core.alarms.list()) {
    reply.add_errors(
        fmt::format("memberID:{} alarm:{} ", alarm.member, pb::AlarmType_Name(alarm.type)));
  }
  if (status.failure) reply.add_errors(status.failure->message);
  if (const Result<> archive = core.archive_health(); !archive) {
    reply.add_errors(archive.error().message);
  }
  return reply;
}

Result<pb::AlarmResponse> change_alarm(Core& core, const auth::Caller& caller,
                                       const pb::AlarmRequest& request) {
  if (!pb::AlarmRequest::AlarmAction_IsValid(request.action()) ||
      !pb::AlarmType_IsValid(request.alarm())) {
    return fail(Code::invalid_argument, "etcdserver: invalid alarm option");
  }
  pb::AlarmResponse reply;
  if (request.action() == pb::AlarmRequest::GET) {
    for (const Alarm& alarm : core.alarms.list()) {
      if (request.alarm() == pb::NONE || request.alarm() == alarm.type) alarm.add_to(reply);
    }
    return reply;
  }
  if (!core.policy.may_administer(caller)) return denied();
  if (request.alarm() == pb::NONE) return reply;
  const Alarm alarm{request.alarm(), request.memberid()};
  const bool raise = request.action() == pb::AlarmRequest::ACTIVATE;
  if (core.alarms.set(alarm, raise) || raise) alarm.add_to(reply);
  KEELSON_TRY(core.alarms.save());
  return reply;
}

Result<pb::HeaderResponse> defragment(Core& core, const auth::Caller& /*caller*/,
                                      const pb::EmptyRequest& /*request*/) {
  KEELSON_TRY(core.store.reclaim());
  return pb::HeaderResponse();
}

// Covers the live keys, so it does not depend on how much history is kept.
Result<uint32_t> hash_keys(const Store& store, Revision revision) {
  KEELSON_LET(view, store.view(revision));
  uint32_t hash = 0;
  mvccpb::KeyValue wire;
  std::string bytes;
  KEELSON_TRY(view->scan([&](Event&& event) -> Result<> {
    proto::to_wire(event.entry, wire);
    wire.SerializeToString(&bytes);
    hash = XXH32(bytes.data(), bytes.size(), hash);
    return {};
  }));
  return hash;
}

Result<pb::HashResponse> hash_store(Core& core, const auth::Caller& /*caller*/,
                                    const pb::EmptyRequest& /*request*/) {
  const Revision head = core.store.head();
  KEELSON_LET(hash, hash_keys(core.store, head));
  pb::HashResponse reply;
  reply.mutable_header()->set_revision(head.value);
  reply.set_hash(hash);
  return reply;
}

Result<pb::HashKVResponse> hash_revision(Core& core, const auth::Caller& /*caller*/,
                                         const pb::HashKVRequest& request) {
  const Revision head = core.store.head();
  KEELSON_LET(hash,
              hash_keys(core.store, request.revision() > 0 ? Revision{request.revision()} : head));
  pb::HashKVResponse reply;
  reply.mutable_header()->set_revision(head.value);
  reply.set_hash(hash);
  const Revision floor = core.store.floor();
  reply.set_compact_revision(floor ? floor.value : -1);
  return reply;
}

void move_leader(Call call, pb::MoveLeaderRequest& request) {
  if (request.targetid() == call.core().member_id) return call.send(pb::HeaderResponse());
  call.fail({Code::failed_precondition, "etcdserver: bad leader transferee"});
}

void refuse_downgrade(Call call, pb::EmptyRequest& /*request*/) {
  call.fail({Code::unsupported,
             "Keelson has no older protocol to go back to; to move to any etcd, use "
             "`etcdctl snapshot save`"});
}

void check_health(Call call, health::HealthCheckRequest& request) {
  if (!request.service().empty()) return call.fail({Code::not_found, "unknown service"});
  health::HealthCheckResponse reply;
  reply.set_status(health::HealthCheckResponse::SERVING);
  call.send(reply);
}

// The answer cannot change while the server runs, so it is sent once.
class HealthStream final : public net::GrpcStream {
 public:
  using Request = health::HealthCheckRequest;
  using Reply = health::HealthCheckResponse;
  static constexpr bool takes_stream = false;

  HealthStream(Core& /*core*/, const net::ExchangePtr& /*exchange*/) {}

  void on_message(std::string_view message) override {
    Request request;
    const bool known = proto::parse(message, request) && request.service().empty();
    answer_.emplace().set_status(known ? Reply::SERVING : Reply::SERVICE_UNKNOWN);
  }
  net::GrpcPull pull(net::GrpcWriter& out) override {
    if (answer_) out.write_proto(*answer_);
    answer_.reset();
    return net::Pull::idle;
  }
  void close() {}

 private:
  std::optional<Reply> answer_;
};

}  // namespace

void add_maintenance_methods(Methods& methods, Core& core) {
  methods.slow<pb::EmptyRequest>("etcdserverpb.Maintenance/Status", "maintenance/status",
                                 Access::user, core.chores, report_status);
  methods.slow<pb::AlarmRequest>("etcdserverpb.Maintenance/Alarm", "maintenance/alarm",
                                 Access::user, core.chores, change_alarm);
  methods.slow<pb::EmptyRequest>("etcdserverpb.Maintenance/Defragment", "maintenance/defragment",
                                 Access::admin, core.upkeep, defragment);
  methods.slow<pb::EmptyRequest>("etcdserverpb.Maintenance/Hash", "maintenance/hash", Access::admin,
                                 core.upkeep, hash_store);
  methods.slow<pb::HashKVRequest>("etcdserverpb.Maintenance/HashKV", "maintenance/hashkv",
                                  Access::admin, core.upkeep, hash_revision);
  methods.unary<pb::MoveLeaderRequest>("etcdserverpb.Maintenance/MoveLeader",
                                       "maintenance/transfer-leadership", Access::admin,
                                       move_leader);
  methods.unary<pb::EmptyRequest>("etcdserverpb.Maintenance/Downgrade", "maintenance/downgrade",
                                  Access::admin, refuse_downgrade);
  methods.unary<health::HealthCheckRequest>("grpc.health.v1.Health/Check", "", Access::anyone,
                                            check_health);
  methods.stream<HealthStream>("grpc.health.v1.Health/Watch", "", core);
}

}  // namespace keelson::etcd
