// api/proto/convert.h: the store's values as etcd's messages, and back, for servers and clients.
//
// Everything is taken by rvalue, so that keys and values move and are not copied. A reply's header
// gets only its revision.
#pragma once
#include "api/proto/kv.pb.h"
#include "store/txn.h"

namespace keelson::proto {

namespace pb = etcdserverpb;

// As `ParseFromString`, but deep enough for any transaction that the store accepts.
[[nodiscard]] bool parse(std::string_view bytes, google::protobuf::MessageLite& message);

void to_wire(Entry&& entry, mvccpb::KeyValue& wire);
void to_wire(const Entry& entry, mvccpb::KeyValue& wire);
[[nodiscard]] Entry from_wire(mvccpb::KeyValue&& wire);

void to_wire(const Event& event, const std::optional<Entry>& previous, mvccpb::Event& wire);
// Leaves `prev_kv` in `wire`.
[[nodiscard]] Event from_wire(mvccpb::Event& wire);

// Requests. An enum outside its range is `invalid_argument`.
void to_wire(Range&& range, pb::RangeRequest& wire);
void to_wire(Put&& put, pb::PutRequest& wire);
void to_wire(Erase&& erase, pb::DeleteRangeRequest& wire);
void to_wire(Txn&& txn, pb::TxnRequest& wire);
[[nodiscard]] Result<Range> from_wire(pb::RangeRequest&& wire);
[[nodiscard]] Put from_wire(pb::PutRequest&& wire);
[[nodiscard]] Erase from_wire(pb::DeleteRangeRequest&& wire);
// `max_ops` bounds the longest of the three lists; a nested transaction gets what is left.
[[nodiscard]] Result<Txn> from_wire(pb::TxnRequest&& wire, int max_ops);

// Replies.
void to_wire(RangeOutcome&& outcome, pb::RangeResponse& wire);
void to_wire(PutOutcome&& outcome, pb::PutResponse& wire);
void to_wire(EraseOutcome&& outcome, pb::DeleteRangeResponse& wire);
void to_wire(Outcome&& outcome, pb::TxnResponse& wire);
[[nodiscard]] RangeOutcome from_wire(pb::RangeResponse&& wire);
[[nodiscard]] PutOutcome from_wire(pb::PutResponse&& wire);
[[nodiscard]] EraseOutcome from_wire(pb::DeleteRangeResponse&& wire);
[[nodiscard]] Outcome from_wire(pb::TxnResponse&& wire);

}  // namespace keelson::proto
