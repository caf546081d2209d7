// api/recovery/requests.h: what the owner can ask about the past, and how that is put in a URL.
#pragma once
#include <functional>
#include <nlohmann/json_fwd.hpp>

#include "api/net/message.h"
#include "store/backup/image.h"

namespace keelson::recovery {

// An answer is a row of JSON objects, each with a `type`; docs/recovery.md lists them. An error
// from the sink ends the answer.
using Line = nlohmann::ordered_json;
using LineSink = std::function<Result<>(const Line&)>;

constexpr size_t default_limit = 100;

struct HistoryRequest {
  KeyRange keys = KeyRange::all();
  std::optional<Moment> from;  // Both ends are inclusive.
  std::optional<Moment> to;
  size_t limit = default_limit;  // Only the latest so many. Zero is all.
  bool show_secrets = false;
};

struct RewindRequest {
  Moment to;
  std::string prefix;
  std::vector<std::string> keep;  // Prefixes to leave alone, beside those that always are.
  bool dry_run = false;
  size_t limit = default_limit;  // How many of the differences to show. Zero is all.
  bool show_secrets = false;
};

[[nodiscard]] std::string query_of(const HistoryRequest& request);
[[nodiscard]] std::string query_of(const RewindRequest& request);
[[nodiscard]] Result<HistoryRequest> parse_history(const net::Request& request);
[[nodiscard]] Result<RewindRequest> parse_rewind(const net::Request& request);

}  // namespace keelson::recovery
