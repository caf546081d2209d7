// Any bytes must decode to the same messages and status however they are split, and the messages
// must frame back into those bytes.
#include <cstdint>
#include <string>
#include <utility>

#include "api/net/grpc_framing.h"
#include "store/result.h"

namespace keelson::net {
namespace {

constexpr std::size_t max_message_bytes = 300;

std::pair<std::string, GrpcStatus> reframe(std::string_view wire, std::size_t piece_bytes) {
  GrpcDecoder decoder(max_message_bytes);
  std::string framed;
  for (std::size_t at = 0; at < wire.size(); at += piece_bytes) {
    const std::string piece(wire.substr(at, piece_bytes));
    std::string_view input = piece;
    while (const auto message = decoder.next(input)) GrpcWriter(framed).write(*message);
    invariant(decoder.held_bytes() <= grpc_prefix_bytes + max_message_bytes, "memory is bounded");
  }
  decoder.finish();
  return {framed, decoder.status()};
}

void check_framing(std::string_view wire, std::size_t piece_bytes) {
  const auto whole = reframe(wire, wire.size() + 1);
  invariant(reframe(wire, piece_bytes) == whole, "splitting changes nothing");
  invariant(wire.starts_with(whole.first), "messages are as they were sent");
  invariant(whole.second.ok() == (whole.first == wire), "only a bad stream loses bytes");
}

void check_fields(std::string_view text) {
  if (const auto timeout = parse_grpc_timeout(text)) {
    invariant(parse_grpc_timeout(format_grpc_timeout(*timeout)) >= timeout, "no timeout shrinks");
  }
  const GrpcStatus status{GrpcCode::aborted, std::string(text.substr(0, 200))};
  Headers fields;
  add_grpc_status(fields, status);
  invariant(find_grpc_status(fields) == status, "a status survives its headers");
}

}  // namespace
}  // namespace keelson::net

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size == 0) return 0;
  const std::string_view rest(reinterpret_cast<const char*>(data) + 1, size - 1);
  keelson::net::check_framing(rest, std::size_t{data[0]} + 1);
  keelson::net::check_fields(rest);
  return 0;
}
