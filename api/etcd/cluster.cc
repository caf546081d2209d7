// The Cluster service, for a cluster that has one member and keeps it.
#include <algorithm>

#include "api/etcd/method.h"

namespace keelson::etcd {
namespace {

void list_members(Call call) {
  const Core& core = call.core();
  pb::MemberListResponse reply;
  pb::Member& member = *reply.add_members();
  member.set_id(core.member_id);
  member.set_name(core.options.name);
  for (const std::string& url : core.options.peer_urls) member.add_peerurls(url);
  for (const std::string& url : core.options.client_urls) member.add_clienturls(url);
  core.stamp(*reply.mutable_header());
  reply.mutable_header()->set_revision(0);  // As etcd leaves it.
  call.send(reply);
}

// Fails with `refusal` for the one member, and as etcd does for any other.
void refuse_member(Call& call, uint64_t id, const Error& refusal) {
  call.fail(id == call.core().member_id ? refusal
                                        : Error{Code::not_found, "etcdserver: member not found"});
}

void add_member(Call call, pb::MemberAddRequest& /*request*/) {
  call.fail({Code::unsupported,
             "Keelson is one node and takes no members; for several machines, run an etcd cluster "
             "and start `keelson serve --store etcd://HOST:PORT,...` on each"});
}

void remove_member(Call call, pb::MemberRemoveRequest& request) {
  refuse_member(call, request.id(),
                {Code::failed_precondition,
                 "etcdserver: re-configuration failed due to not enough started members"});
}

void promote_member(Call call, pb::MemberPromoteRequest& request) {
  refuse_member(call, request.id(),
                {Code::failed_precondition, "etcdserver: can only promote a learner member"});
}

void update_member(Call call, pb::MemberUpdateRequest& request) {
  if (request.id() == call.core().member_id &&
      std::ranges::is_permutation(request.peerurls(), call.core().options.peer_urls)) {
    return list_members(std::move(call));
  }
  refuse_member(call, request.id(),
                {Code::unsupported,
                 "Keelson has no peers; to list other peer URLs, restart it with "
                 "--initial-advertise-peer-urls"});
}

}  // namespace

void add_cluster_methods(Methods& methods) {
  methods.unary<pb::MemberListRequest>(
      "etcdserverpb.Cluster/MemberList", "cluster/member/list", Access::user,
      [](Call call, pb::MemberListRequest&) { list_members(std::move(call)); });
  methods.unary<pb::MemberAddRequest>("etcdserverpb.Cluster/MemberAdd", "cluster/member/add",
                                      Access::admin, add_member);
  methods.unary<pb::MemberRemoveRequest>("etcdserverpb.Cluster/MemberRemove",
                                         "cluster/member/remove", Access::admin, remove_member);
  methods.unary<pb::MemberUpdateRequest>("etcdserverpb.Cluster/MemberUpdate",
                                         "cluster/member/update", Access::admin, update_member);
  methods.unary<pb::MemberPromoteRequest>("etcdserverpb.Cluster/MemberPromote",
                                          "cluster/member/promote", Access::admin, promote_member);
}

}  // namespace keelson::etcd
