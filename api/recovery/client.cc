#include "api/recovery/client.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>

#include <nlohmann/json.hpp>

#include "api/recovery/recovery.h"

namespace keelson::recovery {
namespace {

// The head of a snapshot comes only after the server has read every key once.
constexpr std::chrono::hours longest_wait_for_head{1};

Result<int64_t> header_number(const net::Response& head, std::string_view name) {
  int64_t number = 0;
  if (absl::SimpleAtoi(std::string(head.headers.get(name)), &number)) return number;
  return fail(Code::internal, "the server's reply has no {}", name);
}

Result<> pass_lines(net::ReplyStream& reply, const LineSink& sink) {
  while (true) {
    KEELSON_LET(text, reply.read_line());
    if (!text) return {};
    const Line line = Line::parse(*text, nullptr, false);
    if (!line.is_object()) return fail(Code::internal, "the server's reply is not JSON");
    if (line.value("type", "") == "error") {
      return fail(Code::failed_precondition, "{}", line.value("message", ""));
    }
    KEELSON_TRY(sink(line));
  }
}

}  // namespace

Result<Client> Client::open(const Path& data_directory) {
  KEELSON_LET(http, net::HttpClient::create({.unix_path = data_directory / "keelson.sock"}));
  return Client(std::move(http));
}

Result<SnapshotSummary> Client::snapshot(SnapshotSink sink) const {
  KEELSON_LET(reply, call("GET", "snapshot"));
  KEELSON_LET(revision, header_number(reply->head(), "keelson-revision"));
  KEELSON_LET(keys, header_number(reply->head(), "keelson-keys"));
  KEELSON_LET(remaining, header_number(reply->head(), "keelson-bytes"));
  while (remaining > 0) {
    const auto piece = reply->read();
    if (!piece || !*piece) {
      return fail(Code::unavailable, "the server broke the snapshot off; its log may say why");
    }
    remaining -= static_cast<int64_t>((*piece)->size());
    KEELSON_TRY(sink(**piece, std::max<int64_t>(remaining, 0)));
  }
  return SnapshotSummary{{revision}, keys};
}

Result<> Client::note_backup(Revision revision) const {
  KEELSON_TRY(call("POST", fmt::format("backed-up?revision={}", revision)));
  return {};
}

Result<> Client::history(const HistoryRequest& request, const LineSink& sink) const {
  KEELSON_LET(reply, call("GET", "history" + query_of(request)));
  return pass_lines(*reply, sink);
}

Result<> Client::rewind(const RewindRequest& request, const LineSink& sink) const {
  KEELSON_LET(reply, call("POST", "rewind" + query_of(request)));
  return pass_lines(*reply, sink);
}

Result<std::unique_ptr<net::ReplyStream>> Client::call(std::string method,
                                                       const std::string& route) const {
  KEELSON_LET(reply, http_->open({.method = std::move(method),
                                  .target = std::string(recovery_routes) + route,
                                  .timeout = longest_wait_for_head}));
  if (reply->head().status == 200) return std::move(reply);
  KEELSON_LET(body, reply->read_all());
  absl::StripAsciiWhitespace(&body);
  return fail(Code::failed_precondition, "the server answered {}: {}", reply->head().status, body);
}

}  // namespace keelson::recovery
