#include "api/proto/status.h"

#include <algorithm>
#include <array>

namespace keelson::proto {
namespace {

struct Meaning {
  Code code;
  int grpc_code;
  std::string_view text;  // Empty keeps the error's own message.
};

constexpr int grpc_unknown = 2;

// Of the rows with one gRPC code and no text, the first is what a client takes that code to mean.
constexpr auto meanings = std::to_array<Meaning>({
    {Code::empty_key, 3, "etcdserver: key is not provided"},
    {Code::key_not_found, 3, "etcdserver: key not found"},
    {Code::value_provided, 3, "etcdserver: value is provided"},
    {Code::lease_provided, 3, "etcdserver: lease is provided"},
    {Code::duplicate_key, 3, "etcdserver: duplicate key given in txn request"},
    {Code::too_large, 3, "etcdserver: request is too large"},
    {Code::lease_not_found, 5, "etcdserver: requested lease not found"},
    {Code::permission_denied, 7, "etcdserver: permission denied"},
    {Code::quota_exceeded, 8, "etcdserver: mvcc: database space exceeded"},
    {Code::overloaded, 8, "etcdserver: too many requests"},
    {Code::lease_exists, 9, "etcdserver: lease already exists"},
    {Code::compacted, 11, "etcdserver: mvcc: required revision has been compacted"},
    {Code::future_revision, 11, "etcdserver: mvcc: required revision is a future revision"},
    {Code::lease_ttl_too_large, 11, "etcdserver: too large lease TTL"},
    {Code::cancelled, 1, {}},
    {Code::invalid_argument, 3, {}},
    {Code::timeout, 4, {}},
    {Code::not_found, 5, {}},
    {Code::already_exists, 6, {}},
    {Code::disk_full, 8, {}},
    {Code::failed_precondition, 9, {}},
    {Code::conflict, 10, {}},
    {Code::unsupported, 12, {}},
    {Code::unavailable, 14, {}},
    {Code::io, 14, {}},
    {Code::corrupt, 15, {}},
    {Code::unauthenticated, 16, {}},
});

}  // namespace

Status to_status(const Error& error) {
  const auto* row = std::ranges::find(meanings, error.code, &Meaning::code);
  if (row == meanings.end()) return {grpc_unknown, error.message};
  return {row->grpc_code, row->text.empty() ? error.message : std::string(row->text)};
}

Error to_error(int code, std::string_view message) {
  // gRPC itself refuses an oversized message, with the code that also stands for a full disk.
  if (code == 8 && message.find("larger than max") != std::string_view::npos) {
    return {Code::too_large, std::string(message)};
  }
  const auto* row = std::ranges::find_if(meanings, [&](const Meaning& meaning) {
    return meaning.grpc_code == code && (meaning.text.empty() || meaning.text == message);
  });
  const Code otherwise = code == 7 ? Code::permission_denied : Code::internal;
  return {row == meanings.end() ? otherwise : row->code, std::string(message)};
}

}  // namespace keelson::proto
