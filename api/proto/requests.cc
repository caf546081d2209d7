#include <algorithm>

#include "api/proto/convert.h"

namespace keelson::proto {
namespace {

// The store's enums are numbered as the protocol's are.
static_assert(static_cast<int>(Range::Order::descend) == pb::RangeRequest::DESCEND);
static_assert(static_cast<int>(Range::Target::value) == pb::RangeRequest::VALUE);
static_assert(static_cast<int>(Compare::Target::lease) == pb::Compare::LEASE);
static_assert(static_cast<int>(Compare::Relation::not_equal) == pb::Compare::NOT_EQUAL);

using RequestOps = google::protobuf::RepeatedPtrField<pb::RequestOp>;

template <typename Message>
KeyRange take_keys(Message& wire) {
  KeyRange keys{std::move(*wire.mutable_key())};
  if (!wire.range_end().empty()) keys.end = std::move(*wire.mutable_range_end());
  return keys;
}

template <typename Message>
void give_keys(KeyRange&& keys, Message& wire) {
  wire.set_key(std::move(keys.key));
  if (!keys.end.empty()) wire.set_range_end(std::move(keys.end));
}

void write_compare(Compare&& compare, pb::Compare& wire) {
  give_keys(std::move(compare.keys), wire);
  wire.set_target(static_cast<pb::Compare::CompareTarget>(compare.target));
  wire.set_result(static_cast<pb::Compare::CompareResult>(compare.relation));
  switch (compare.target) {
    case Compare::Target::version:
      return wire.set_version(compare.number);
    case Compare::Target::create:
      return wire.set_create_revision(compare.number);
    case Compare::Target::mod:
      return wire.set_mod_revision(compare.number);
    case Compare::Target::value:
      return wire.set_value(std::move(compare.value));
    case Compare::Target::lease:
      return wire.set_lease(compare.number);
  }
}

// An operand that does not belong to the target counts as zero, or as empty.
Result<Compare> read_compare(pb::Compare& wire) {
  if (!pb::Compare::CompareTarget_IsValid(wire.target()) ||
      !pb::Compare::CompareResult_IsValid(wire.result())) {
    return fail(Code::invalid_argument, "etcdserver: invalid compare option");
  }
  Compare compare{.keys = take_keys(wire),
                  .target = static_cast<Compare::Target>(wire.target()),
                  .relation = static_cast<Compare::Relation>(wire.result())};
  switch (compare.target) {
    case Compare::Target::version:
      compare.number = wire.version();
      break;
    case Compare::Target::create:
      compare.number = wire.create_revision();
      break;
    case Compare::Target::mod:
      compare.number = wire.mod_revision();
      break;
    case Compare::Target::value:
      compare.value = std::move(*wire.mutable_value());
      break;
    case Compare::Target::lease:
      compare.number = wire.lease();
      break;
  }
  return compare;
}

struct OpWriter {
  pb::RequestOp& wire;
  void operator()(Range& op) const { to_wire(std::move(op), *wire.mutable_request_range()); }
  void operator()(Put& op) const { to_wire(std::move(op), *wire.mutable_request_put()); }
  void operator()(Erase& op) const { to_wire(std::move(op), *wire.mutable_request_delete_range()); }
  void operator()(Txn& op) const { to_wire(std::move(op), *wire.mutable_request_txn()); }
};

Result<> read_txn(pb::TxnRequest& wire, int max_ops, Txn& txn);

Result<> read_ops(RequestOps& wire, int max_ops, std::vector<Op>& ops) {
  ops.reserve(static_cast<size_t>(wire.size()));
  for (pb::RequestOp& op : wire) {
    if (op.has_request_put()) {
      ops.emplace_back(from_wire(std::move(*op.mutable_request_put())));
    } else if (op.has_request_range()) {
      KEELSON_LET(range, from_wire(std::move(*op.mutable_request_range())));
      ops.emplace_back(std::move(range));
    } else if (op.has_request_delete_range()) {
      ops.emplace_back(from_wire(std::move(*op.mutable_request_delete_range())));
    } else if (op.has_request_txn()) {
      Txn& nested = std::get<Txn>(ops.emplace_back(Txn{}));
      KEELSON_TRY(read_txn(*op.mutable_request_txn(), max_ops, nested));
    } else {
      return fail(Code::key_not_found, "an operation of the transaction is empty");
    }
  }
  return {};
}

Result<> read_txn(pb::TxnRequest& wire, int max_ops, Txn& txn) {
  const int ops = std::max({wire.compare_size(), wire.success_size(), wire.failure_size()});
  if (ops > max_ops) {
    return fail(Code::invalid_argument, "etcdserver: too many operations in txn request");
  }
  txn.compares.reserve(static_cast<size_t>(wire.compare_size()));
  for (pb::Compare& each : *wire.mutable_compare()) {
    KEELSON_LET(compare, read_compare(each));
    txn.compares.push_back(std::move(compare));
  }
  KEELSON_TRY(read_ops(*wire.mutable_success(), max_ops - ops, txn.success));
  return read_ops(*wire.mutable_failure(), max_ops - ops, txn.failure);
}

}  // namespace

void to_wire(Range&& range, pb::RangeRequest& wire) {
  give_keys(std::move(range.keys), wire);
  wire.set_limit(range.limit);
  wire.set_revision(range.revision.value);
  wire.set_sort_order(static_cast<pb::RangeRequest::SortOrder>(range.order));
  wire.set_sort_target(static_cast<pb::RangeRequest::SortTarget>(range.sort_by));
  wire.set_keys_only(range.keys_only);
  wire.set_count_only(range.count_only);
  wire.set_min_mod_revision(range.min_mod.value);
  wire.set_max_mod_revision(range.max_mod.value);
  wire.set_min_create_revision(range.min_create.value);
  wire.set_max_create_revision(range.max_create.value);
}

Result<Range> from_wire(pb::RangeRequest&& wire) {
  if (!pb::RangeRequest::SortOrder_IsValid(wire.sort_order()) ||
      !pb::RangeRequest::SortTarget_IsValid(wire.sort_target())) {
    return fail(Code::invalid_argument, "etcdserver: invalid sort option");
  }
  return Range{.keys = take_keys(wire),
               .limit = wire.limit(),
               .revision = {wire.revision()},
               .order = static_cast<Range::Order>(wire.sort_order()),
               .sort_by = static_cast<Range::Target>(wire.sort_target()),
               .keys_only = wire.keys_only(),
               .count_only = wire.count_only(),
               .min_mod = {wire.min_mod_revision()},
               .max_mod = {wire.max_mod_revision()},
               .min_create = {wire.min_create_revision()},
               .max_create = {wire.max_create_revision()}};
}

void to_wire(Put&& put, pb::PutRequest& wire) {
  wire.set_key(std::move(put.key));
  wire.set_value(std::move(put.value));
  wire.set_lease(put.lease.value);
  wire.set_prev_kv(put.want_previous);
  wire.set_ignore_value(put.keep_value);
  wire.set_ignore_lease(put.keep_lease);
}

Put from_wire(pb::PutRequest&& wire) {
  return {.key = std::move(*wire.mutable_key()),
          .value = std::move(*wire.mutable_value()),
          .lease = {wire.lease()},
          .want_previous = wire.prev_kv(),
          .keep_value = wire.ignore_value(),
          .keep_lease = wire.ignore_lease()};
}

void to_wire(Erase&& erase, pb::DeleteRangeRequest& wire) {
  give_keys(std::move(erase.keys), wire);
  wire.set_prev_kv(erase.want_previous);
}

Erase from_wire(pb::DeleteRangeRequest&& wire) {
  return {.keys = take_keys(wire), .want_previous = wire.prev_kv()};
}

void to_wire(Txn&& txn, pb::TxnRequest& wire) {
  for (Compare& compare : txn.compares) write_compare(std::move(compare), *wire.add_compare());
  for (Op& op : txn.success) std::visit(OpWriter{*wire.add_success()}, op);
  for (Op& op : txn.failure) std::visit(OpWriter{*wire.add_failure()}, op);
}

Result<Txn> from_wire(pb::TxnRequest&& wire, int max_ops) {
  Txn txn;
  Result<> read = read_txn(wire, max_ops, txn);
  if (read) return txn;
  // etcd reports the first bad operation, and looks for duplicates only afterwards.
  Result<> earlier = check_txn(txn);
  return fail(!earlier && earlier.error().code != Code::duplicate_key ? earlier.error()
                                                                      : read.error());
}

}  // namespace keelson::proto
