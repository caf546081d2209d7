#include "api/etcd/kv.h"

#include <algorithm>

namespace keelson::etcd {
namespace {

// A read that needs more than this moves from the loop to a worker.
constexpr size_t inline_read_bytes = size_t{256} << 10;
constexpr size_t inline_read_ops = 8;
// What an entry costs to encode beyond its bytes, in the same unit.
constexpr size_t entry_overhead_bytes = 256;
// Protobuf cannot encode 2 GiB.
constexpr size_t max_reply_bytes = size_t{1536} << 20;

// Roughly what encoding an outcome costs.
struct Weight {
  size_t operator()(const Entry& entry) const {
    return entry.key.size() + entry.value.size() + entry_overhead_bytes;
  }
  size_t operator()(const RangeOutcome& outcome) const { return sum(outcome.entries); }
  size_t operator()(const EraseOutcome& outcome) const { return sum(outcome.previous); }
  size_t operator()(const Outcome& outcome) const { return sum(outcome.ops); }
  size_t operator()(const OpOutcome& outcome) const { return std::visit(*this, outcome); }
  size_t operator()(const PutOutcome& outcome) const {
    return outcome.previous ? (*this)(*outcome.previous) : 0;
  }

  template <typename T>
  [[nodiscard]] size_t sum(const std::vector<T>& parts) const {
    size_t total = 0;
    for (const T& part : parts) total += (*this)(part);
    return total;
  }
};

template <typename Reply, typename StoreOutcome>
void answer_with(Call& call, StoreOutcome& outcome) {
  Reply reply;
  proto::to_wire(std::move(outcome), reply);
  call.reply(reply);
}

template <typename Reply, typename StoreOutcome>
void answer_with_only_op(Call& call, Outcome& outcome) {
  answer_with<Reply>(call, std::get<StoreOutcome>(outcome.ops.front()));
}

template <typename Operation>
Txn txn_of(Operation op) {
  Txn txn;
  txn.success.emplace_back(std::move(op));
  return txn;
}

// Sorting and filtering visit every key, however small the answer.
bool visits_every_key(const Range& range) {
  return !range.keys.is_single() &&
         (range.sort_by != Range::Target::key || range.order == Range::Order::descend ||
          range.min_mod || range.max_mod || range.min_create || range.max_create);
}

bool reads_a_few_keys(const Txn& txn) {
  const auto is_single = [](const Compare& compare) { return compare.keys.is_single(); };
  const auto gets_one = [](const Op& op) {
    const Range* range = std::get_if<Range>(&op);
    return range != nullptr && range->keys.is_single();
  };
  return txn.compares.size() + txn.success.size() + txn.failure.size() <= inline_read_ops &&
         std::ranges::all_of(txn.compares, is_single) &&
         std::ranges::all_of(txn.success, gets_one) && std::ranges::all_of(txn.failure, gets_one);
}

// The most reads of a single key that one run of the transaction can make.
size_t count_gets(const Txn& txn) {
  size_t most = 0;
  for (const std::vector<Op>* branch : {&txn.success, &txn.failure}) {
    size_t gets = 0;
    for (const Op& op : *branch) {
      if (const Txn* nested = std::get_if<Txn>(&op)) gets += count_gets(*nested);
      if (const Range* range = std::get_if<Range>(&op); range && range->keys.is_single()) ++gets;
    }
    most = std::max(most, gets);
  }
  return most;
}

// Shares the limit among the ranges, so that no request can ask for the whole store many times.
// Single keys have a bound of their own, so that they take nothing from a wide range beside them.
void bound_reads(Txn& txn, size_t max_bytes, size_t max_get_bytes) {
  for (std::vector<Op>* branch : {&txn.success, &txn.failure}) {
    const auto is_wide = [](const Op& op) {
      const Range* range = std::get_if<Range>(&op);
      return range != nullptr ? !range->keys.is_single() : std::holds_alternative<Txn>(op);
    };
    const auto wide = static_cast<size_t>(std::ranges::count_if(*branch, is_wide));
    const size_t share = std::max<size_t>(max_bytes / std::max<size_t>(wide, 1), 1);
    for (Op& op : *branch) {
      if (Txn* nested = std::get_if<Txn>(&op)) bound_reads(*nested, share, max_get_bytes);
      if (Range* range = std::get_if<Range>(&op); range) {
        range->max_bytes = is_wide(op) ? share : max_get_bytes;
      }
    }
  }
}

void fail_read(Call& call, const Error& error) {
  if (error.code != Code::too_large) return call.fail(error);
  call.end({net::GrpcCode::resource_exhausted,
            "the reply would be too large for one message; read the range in pages, with a limit"});
}

template <typename Reply, typename StoreOutcome>
void answer_read(Call& call, Result<StoreOutcome> outcome) {
  outcome ? answer_with<Reply>(call, *outcome) : fail_read(call, outcome.error());
}

void serve_range(Call call, pb::RangeRequest& request) {
  Core& core = call.core();
  Result<Range> range = proto::from_wire(std::move(request));
  if (!range) return call.fail(range.error());
  if (!core.policy.may_read(call.caller(), range->keys)) return call.fail(denied().value());
  if (Result<> quiet = core.check_alarms(false); !quiet) return call.fail(quiet.error());
  if (!visits_every_key(*range)) {
    range->max_bytes = inline_read_bytes;
    Result<RangeOutcome> outcome = core.store.range(*range);
    if (outcome || outcome.error().code != Code::too_large) {
      return answer_read<pb::RangeResponse>(call, std::move(outcome));
    }
  }
  range->max_bytes = max_reply_bytes;
  std::ignore = core.readers.submit([call = std::move(call), range = std::move(*range)]() mutable {
    if (call.exchange()->closed()) return;
    answer_read<pb::RangeResponse>(call, call.core().store.range(range));
  });
}

void serve_put(Call call, pb::PutRequest& request) {
  const LeaseId lease_before_key{request.ignore_value() ? request.lease() : 0};
  Txn txn = txn_of(proto::from_wire(std::move(request)));
  // With both the lease and the key missing, a lone put names the lease, and a transaction the key.
  if (lease_before_key && check_txn(txn) && admit_write(call, txn)) {
    const Result<Lease> lease = call.core().store.lease(lease_before_key, false);
    if (!lease) return call.fail(lease.error());
  }
  commit_for(std::move(call), std::move(txn), answer_with_only_op<pb::PutResponse, PutOutcome>);
}

void serve_delete_range(Call call, pb::DeleteRangeRequest& request) {
  commit_for(std::move(call), txn_of(proto::from_wire(std::move(request))),
             answer_with_only_op<pb::DeleteRangeResponse, EraseOutcome>);
}

void serve_txn(Call call, pb::TxnRequest& request) {
  Core& core = call.core();
  Result<Txn> txn = proto::from_wire(std::move(request), core.options.max_txn_ops);
  if (!txn) return call.fail(txn.error());
  bound_reads(*txn, max_reply_bytes, max_reply_bytes / std::max<size_t>(count_gets(*txn), 1));
  if (!is_read_only(*txn)) {
    return commit_for(std::move(call), std::move(*txn), answer_with<pb::TxnResponse, Outcome>);
  }
  if (Result<> admitted = core.admit(call.caller(), *txn); !admitted) {
    return call.fail(admitted.error());
  }
  const bool is_quick = reads_a_few_keys(*txn);
  auto read = [call = std::move(call), txn = std::move(*txn)]() mutable {
    if (call.exchange()->closed()) return;
    answer_read<pb::TxnResponse>(call, call.core().store.commit(std::move(txn)));
  };
  if (is_quick) return read();
  std::ignore = core.readers.submit(std::move(read));
}

void serve_compact(Call call, pb::CompactionRequest& request) {
  net::WorkerPool& pool = call.core().upkeep;
  std::move(call).reply_from(
      pool, [request](Core& core, const auth::Caller&) -> Result<pb::CompactionResponse> {
        KEELSON_TRY(core.check_alarms(false));
        KEELSON_TRY(core.store.compact({request.revision()}));
        if (request.physical()) KEELSON_TRY(core.store.reclaim());
        return pb::CompactionResponse();
      });
}

}  // namespace

Result<> admit_write(const Call& call, const Txn& txn) {
  if (call.request_bytes() > call.core().options.max_request_bytes) {
    return fail(Code::too_large, "the request is over --max-request-bytes");
  }
  return call.core().admit(call.caller(), txn);
}

bool is_large(const Outcome& outcome) { return Weight{}(outcome) > inline_read_bytes; }

void answer_with_revision(Call& call, Outcome& outcome) {
  pb::HeaderResponse reply;
  reply.mutable_header()->set_revision(outcome.revision.value);
  call.reply(reply);
}

void add_kv_methods(Methods& methods) {
  methods.unary<pb::RangeRequest>("etcdserverpb.KV/Range", "kv/range", Access::user, serve_range);
  methods.unary<pb::PutRequest>("etcdserverpb.KV/Put", "kv/put", Access::user, serve_put);
  methods.unary<pb::DeleteRangeRequest>("etcdserverpb.KV/DeleteRange", "kv/deleterange",
                                        Access::user, serve_delete_range);
  methods.unary<pb::TxnRequest>("etcdserverpb.KV/Txn", "kv/txn", Access::user, serve_txn);
  methods.unary<pb::CompactionRequest>("etcdserverpb.KV/Compact", "kv/compaction", Access::admin,
                                       serve_compact);
}

}  // namespace keelson::etcd
