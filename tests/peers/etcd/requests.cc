#include "tests/peers/etcd/requests.h"

namespace keelson::test {

const std::vector<std::string>& RandomRequests::keys() {
  using namespace std::string_literals;
  static const std::vector<std::string> all = {"\0"s, "a", "a\0"s, "a/1",  "a/2",     "b",
                                               "ba",  "c", "d",    "\x80", "\xff\xff"};
  return all;
}

std::string RandomRequests::key() { return one_in(150) ? "" : keys()[below(std::ssize(keys()))]; }

std::string RandomRequests::end() { return one_in(2) ? "" : key(); }

std::string RandomRequests::value() { return std::string(below(3), "ab\xfe"[below(3)]); }

pb::RangeRequest RandomRequests::range() {
  pb::RangeRequest request;
  const bool is_whole = one_in(3);
  request.set_key(is_whole ? keys()[0] : key());
  request.set_range_end(is_whole ? keys()[0] : end());
  if (one_in(2)) request.set_limit(below(6) - 1);
  if (one_in(4)) request.set_revision(revision());
  if (one_in(2)) request.set_sort_order(static_cast<pb::RangeRequest::SortOrder>(below(3)));
  if (one_in(2)) request.set_sort_target(static_cast<pb::RangeRequest::SortTarget>(below(5)));
  request.set_serializable(one_in(4));
  request.set_keys_only(one_in(4));
  request.set_count_only(one_in(8));
  if (one_in(8)) request.set_min_mod_revision(revision());
  if (one_in(8)) request.set_max_mod_revision(revision());
  if (one_in(8)) request.set_min_create_revision(revision());
  if (one_in(8)) request.set_max_create_revision(revision());
  return request;
}

pb::PutRequest RandomRequests::put() {
  pb::PutRequest request;
  request.set_key(key());
  request.set_ignore_value(one_in(10));
  request.set_ignore_lease(one_in(10));
  if (!request.ignore_value() || one_in(8)) request.set_value(value());
  if (one_in(5)) request.set_lease(lease());
  request.set_prev_kv(one_in(2));
  return request;
}

pb::DeleteRangeRequest RandomRequests::erase() {
  pb::DeleteRangeRequest request;
  request.set_key(key());
  if (one_in(2)) request.set_range_end(end());
  request.set_prev_kv(one_in(2));
  return request;
}

pb::Compare RandomRequests::compare() {
  pb::Compare request;
  request.set_key(key());
  if (one_in(2)) request.set_range_end(end());
  request.set_result(static_cast<pb::Compare::CompareResult>(below(4)));
  request.set_target(static_cast<pb::Compare::CompareTarget>(below(5)));
  switch (one_in(10) ? below(6) : static_cast<int64_t>(request.target())) {
    case pb::Compare::VERSION:
      request.set_version(below(4));
      break;
    case pb::Compare::CREATE:
      request.set_create_revision(one_in(3) ? 0 : revision());
      break;
    case pb::Compare::MOD:
      request.set_mod_revision(one_in(3) ? 0 : revision());
      break;
    case pb::Compare::VALUE:
      request.set_value(value());
      break;
    case pb::Compare::LEASE:
      request.set_lease(lease());
      break;
    default:
      break;
  }
  return request;
}

pb::RequestOp RandomRequests::op(int depth) {
  pb::RequestOp request;
  const int64_t kind = below(100);
  if (kind < 35) {
    *request.mutable_request_range() = range();
  } else if (kind < 70) {
    pb::PutRequest& added = *request.mutable_request_put() = put();
    // etcd panics if such a put finds that its own transaction has deleted the key.
    if (has_erased_) {
      added.clear_ignore_value();
      added.clear_ignore_lease();
    }
  } else if (kind < 85 || depth == 3) {
    *request.mutable_request_delete_range() = erase();
    has_erased_ = true;
  } else if (kind < 99) {
    *request.mutable_request_txn() = txn(depth + 1);
  }
  return request;
}

pb::TxnRequest RandomRequests::txn(int depth) {
  if (depth == 0) has_erased_ = false;
  pb::TxnRequest request;
  for (int64_t n = below(3); n > 0; --n) *request.add_compare() = compare();
  for (int64_t n = below(4); n > 0; --n) *request.add_success() = op(depth);
  for (int64_t n = below(4); n > 0; --n) *request.add_failure() = op(depth);
  return request;
}

pb::WatchCreateRequest RandomRequests::watch() {
  pb::WatchCreateRequest request;
  request.set_key(key());
  request.set_range_end(one_in(3) ? keys()[0] : end());
  request.set_prev_kv(one_in(2));
  if (one_in(3)) request.add_filters(static_cast<pb::WatchCreateRequest::FilterType>(below(2)));
  if (one_in(6)) request.set_watch_id(below(200));
  return request;
}

}  // namespace keelson::test
