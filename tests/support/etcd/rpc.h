// tests/support/etcd/rpc.h: etcd's methods as a client knows them, apart from the server's table.
#pragma once
#include "api/proto/auth.pb.h"
#include "api/proto/cluster.pb.h"
#include "api/proto/election.pb.h"
#include "api/proto/lock.pb.h"

namespace keelson::test {

namespace pb = etcdserverpb;

template <typename Request, typename Reply>
struct Rpc {
  const char* path;
  const char* route;  // In the gateway.
};

namespace rpc {
constexpr Rpc<pb::RangeRequest, pb::RangeResponse> range{"/etcdserverpb.KV/Range", "kv/range"};
constexpr Rpc<pb::PutRequest, pb::PutResponse> put{"/etcdserverpb.KV/Put", "kv/put"};
constexpr Rpc<pb::DeleteRangeRequest, pb::DeleteRangeResponse> erase{"/etcdserverpb.KV/DeleteRange",
                                                                     "kv/deleterange"};
constexpr Rpc<pb::TxnRequest, pb::TxnResponse> txn{"/etcdserverpb.KV/Txn", "kv/txn"};
constexpr Rpc<pb::CompactionRequest, pb::CompactionResponse> compact{"/etcdserverpb.KV/Compact",
                                                                     "kv/compaction"};
constexpr Rpc<pb::WatchRequest, pb::WatchResponse> watch{"/etcdserverpb.Watch/Watch", "watch"};
constexpr Rpc<pb::LeaseGrantRequest, pb::LeaseGrantResponse> grant{"/etcdserverpb.Lease/LeaseGrant",
                                                                   "lease/grant"};
constexpr Rpc<pb::LeaseRevokeRequest, pb::LeaseRevokeResponse> revoke{
    "/etcdserverpb.Lease/LeaseRevoke", "lease/revoke"};
constexpr Rpc<pb::LeaseKeepAliveRequest, pb::LeaseKeepAliveResponse> keep_alive{
    "/etcdserverpb.Lease/LeaseKeepAlive", "lease/keepalive"};
constexpr Rpc<pb::LeaseTimeToLiveRequest, pb::LeaseTimeToLiveResponse> time_to_live{
    "/etcdserverpb.Lease/LeaseTimeToLive", "lease/timetolive"};
constexpr Rpc<pb::LeaseLeasesRequest, pb::LeaseLeasesResponse> leases{
    "/etcdserverpb.Lease/LeaseLeases", "lease/leases"};
constexpr Rpc<pb::EmptyRequest, pb::StatusResponse> status{"/etcdserverpb.Maintenance/Status",
                                                           "maintenance/status"};
constexpr Rpc<pb::AlarmRequest, pb::AlarmResponse> alarm{"/etcdserverpb.Maintenance/Alarm",
                                                         "maintenance/alarm"};
constexpr Rpc<pb::EmptyRequest, pb::HeaderResponse> defragment{
    "/etcdserverpb.Maintenance/Defragment", "maintenance/defragment"};
constexpr Rpc<pb::EmptyRequest, pb::HashResponse> hash{"/etcdserverpb.Maintenance/Hash",
                                                       "maintenance/hash"};
constexpr Rpc<pb::HashKVRequest, pb::HashKVResponse> hash_kv{"/etcdserverpb.Maintenance/HashKV",
                                                             "maintenance/hashkv"};
constexpr Rpc<pb::EmptyRequest, pb::SnapshotResponse> snapshot{"/etcdserverpb.Maintenance/Snapshot",
                                                               "maintenance/snapshot"};
constexpr Rpc<pb::MemberListRequest, pb::MemberListResponse> members{
    "/etcdserverpb.Cluster/MemberList", "cluster/member/list"};
constexpr Rpc<pb::MemberAddRequest, pb::MemberListResponse> member_add{
    "/etcdserverpb.Cluster/MemberAdd", "cluster/member/add"};
constexpr Rpc<pb::MemberRemoveRequest, pb::MemberListResponse> member_remove{
    "/etcdserverpb.Cluster/MemberRemove", "cluster/member/remove"};
constexpr Rpc<v3lockpb::LockRequest, v3lockpb::LockResponse> lock{"/v3lockpb.Lock/Lock",
                                                                  "lock/lock"};
constexpr Rpc<v3lockpb::UnlockRequest, pb::HeaderResponse> unlock{"/v3lockpb.Lock/Unlock",
                                                                  "lock/unlock"};
constexpr Rpc<v3electionpb::CampaignRequest, v3electionpb::CampaignResponse> campaign{
    "/v3electionpb.Election/Campaign", "election/campaign"};
constexpr Rpc<v3electionpb::ProclaimRequest, pb::HeaderResponse> proclaim{
    "/v3electionpb.Election/Proclaim", "election/proclaim"};
constexpr Rpc<v3electionpb::LeaderRequest, v3electionpb::LeaderResponse> leader{
    "/v3electionpb.Election/Leader", "election/leader"};
constexpr Rpc<v3electionpb::LeaderRequest, v3electionpb::LeaderResponse> observe{
    "/v3electionpb.Election/Observe", "election/observe"};
constexpr Rpc<v3electionpb::ResignRequest, pb::HeaderResponse> resign{
    "/v3electionpb.Election/Resign", "election/resign"};
constexpr Rpc<pb::AuthenticateRequest, pb::AuthenticateResponse> authenticate{
    "/etcdserverpb.Auth/Authenticate", "auth/authenticate"};
constexpr Rpc<pb::EmptyRequest, pb::HeaderResponse> auth_enable{"/etcdserverpb.Auth/AuthEnable",
                                                                "auth/enable"};
constexpr Rpc<pb::EmptyRequest, pb::HeaderResponse> auth_disable{"/etcdserverpb.Auth/AuthDisable",
                                                                 "auth/disable"};
constexpr Rpc<pb::EmptyRequest, pb::AuthStatusResponse> auth_status{"/etcdserverpb.Auth/AuthStatus",
                                                                    "auth/status"};
constexpr Rpc<pb::AuthUserAddRequest, pb::HeaderResponse> user_add{"/etcdserverpb.Auth/UserAdd",
                                                                   "auth/user/add"};
constexpr Rpc<pb::AuthUserGetRequest, pb::AuthUserGetResponse> user_get{
    "/etcdserverpb.Auth/UserGet", "auth/user/get"};
constexpr Rpc<pb::EmptyRequest, pb::AuthUserListResponse> user_list{"/etcdserverpb.Auth/UserList",
                                                                    "auth/user/list"};
constexpr Rpc<pb::AuthUserDeleteRequest, pb::HeaderResponse> user_delete{
    "/etcdserverpb.Auth/UserDelete", "auth/user/delete"};
constexpr Rpc<pb::AuthUserChangePasswordRequest, pb::HeaderResponse> change_password{
    "/etcdserverpb.Auth/UserChangePassword", "auth/user/changepw"};
constexpr Rpc<pb::AuthUserGrantRoleRequest, pb::HeaderResponse> grant_role{
    "/etcdserverpb.Auth/UserGrantRole", "auth/user/grant"};
constexpr Rpc<pb::AuthUserRevokeRoleRequest, pb::HeaderResponse> revoke_role{
    "/etcdserverpb.Auth/UserRevokeRole", "auth/user/revoke"};
constexpr Rpc<pb::AuthRoleAddRequest, pb::HeaderResponse> role_add{"/etcdserverpb.Auth/RoleAdd",
                                                                   "auth/role/add"};
constexpr Rpc<pb::AuthRoleGetRequest, pb::AuthRoleGetResponse> role_get{
    "/etcdserverpb.Auth/RoleGet", "auth/role/get"};
constexpr Rpc<pb::EmptyRequest, pb::AuthRoleListResponse> role_list{"/etcdserverpb.Auth/RoleList",
                                                                    "auth/role/list"};
constexpr Rpc<pb::AuthRoleDeleteRequest, pb::HeaderResponse> role_delete{
    "/etcdserverpb.Auth/RoleDelete", "auth/role/delete"};
constexpr Rpc<pb::AuthRoleGrantPermissionRequest, pb::HeaderResponse> grant_permission{
    "/etcdserverpb.Auth/RoleGrantPermission", "auth/role/grant"};
constexpr Rpc<pb::AuthRoleRevokePermissionRequest, pb::HeaderResponse> revoke_permission{
    "/etcdserverpb.Auth/RoleRevokePermission", "auth/role/revoke"};
}  // namespace rpc

}  // namespace keelson::test
