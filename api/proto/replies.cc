#include "api/proto/convert.h"

namespace keelson::proto {
namespace {

using KeyValues = google::protobuf::RepeatedPtrField<mvccpb::KeyValue>;

void write_entries(std::vector<Entry>& entries, KeyValues& wire) {
  wire.Reserve(static_cast<int>(entries.size()));
  for (Entry& entry : entries) to_wire(std::move(entry), *wire.Add());
}

std::vector<Entry> read_entries(KeyValues& wire) {
  std::vector<Entry> entries;
  entries.reserve(static_cast<size_t>(wire.size()));
  for (mvccpb::KeyValue& each : wire) entries.push_back(from_wire(std::move(each)));
  return entries;
}

struct OutcomeWriter {
  pb::ResponseOp& wire;
  void operator()(RangeOutcome& op) const {
    to_wire(std::move(op), *wire.mutable_response_range());
  }
  void operator()(PutOutcome& op) const { to_wire(std::move(op), *wire.mutable_response_put()); }
  void operator()(EraseOutcome& op) const {
    to_wire(std::move(op), *wire.mutable_response_delete_range());
  }
  void operator()(Outcome& op) const { to_wire(std::move(op), *wire.mutable_response_txn()); }
};

OpOutcome read_outcome(pb::ResponseOp& wire) {
  if (wire.has_response_range()) return from_wire(std::move(*wire.mutable_response_range()));
  if (wire.has_response_put()) return from_wire(std::move(*wire.mutable_response_put()));
  if (wire.has_response_txn()) return from_wire(std::move(*wire.mutable_response_txn()));
  return from_wire(std::move(*wire.mutable_response_delete_range()));
}

}  // namespace

void to_wire(RangeOutcome&& outcome, pb::RangeResponse& wire) {
  wire.mutable_header()->set_revision(outcome.revision.value);
  write_entries(outcome.entries, *wire.mutable_kvs());
  wire.set_more(outcome.more);
  wire.set_count(outcome.count);
}

RangeOutcome from_wire(pb::RangeResponse&& wire) {
  return {.revision = {wire.header().revision()},
          .entries = read_entries(*wire.mutable_kvs()),
          .count = wire.count(),
          .more = wire.more()};
}

void to_wire(PutOutcome&& outcome, pb::PutResponse& wire) {
  wire.mutable_header()->set_revision(outcome.revision.value);
  if (outcome.previous) to_wire(std::move(*outcome.previous), *wire.mutable_prev_kv());
}

PutOutcome from_wire(pb::PutResponse&& wire) {
  PutOutcome outcome{.revision = {wire.header().revision()}};
  if (wire.has_prev_kv()) outcome.previous = from_wire(std::move(*wire.mutable_prev_kv()));
  return outcome;
}

void to_wire(EraseOutcome&& outcome, pb::DeleteRangeResponse& wire) {
  wire.mutable_header()->set_revision(outcome.revision.value);
  wire.set_deleted(outcome.erased);
  write_entries(outcome.previous, *wire.mutable_prev_kvs());
}

EraseOutcome from_wire(pb::DeleteRangeResponse&& wire) {
  return {.revision = {wire.header().revision()},
          .erased = wire.deleted(),
          .previous = read_entries(*wire.mutable_prev_kvs())};
}

void to_wire(Outcome&& outcome, pb::TxnResponse& wire) {
  wire.mutable_header()->set_revision(outcome.revision.value);
  wire.set_succeeded(outcome.succeeded);
  for (OpOutcome& op : outcome.ops) std::visit(OutcomeWriter{*wire.add_responses()}, op);
}

Outcome from_wire(pb::TxnResponse&& wire) {
  Outcome outcome{.revision = {wire.header().revision()}, .succeeded = wire.succeeded()};
  outcome.ops.reserve(static_cast<size_t>(wire.responses_size()));
  for (pb::ResponseOp& op : *wire.mutable_responses()) outcome.ops.push_back(read_outcome(op));
  return outcome;
}

}  // namespace keelson::proto
