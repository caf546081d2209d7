#include "api/access/join.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <optional>

#include "api/access/tokens.h"
#include "api/net/http_client.h"

namespace keelson::access {
namespace {

constexpr const char* join_token_mark = "keelson-join";
constexpr const char* pem_start = "-----BEGIN CERTIFICATE-----\n";
constexpr const char* pem_end = "-----END CERTIFICATE-----\n";
constexpr std::chrono::seconds join_timeout{5};

// What a directory keeps. The token's own secret stays, to tell a new token from the spent one.
struct JoinRecord {
  Credential token;
  std::string lasting;

  [[nodiscard]] Credential credential() const {
    return {token.role, token.subject, token.ca_pem, lasting};
  }
};

Result<std::optional<JoinRecord>> read_join_record(const Path& file) {
  if (!Files().exists(file)) return std::nullopt;
  KEELSON_LET(text, Files().read(file));
  const auto json = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  const auto token = parse_join_token(resource::text_of(resource::member(json, "joinedWith")));
  const std::string_view lasting = resource::text_of(resource::member(json, "secret"));
  if (token && !lasting.empty()) return JoinRecord{*token, std::string(lasting)};
  return fail(Code::corrupt, "{} is damaged. Delete it, and join with a new token", file.string());
}

Result<> write_join_record(const Path& file, const JoinRecord& record) {
  const nlohmann::json json{{"joinedWith", to_text(record.token)}, {"secret", record.lasting}};
  return Files().replace(file, json.dump(2) + "\n");
}

Result<> redeem_at(const std::string& url, const JoinRecord& record) {
  KEELSON_LET(endpoint, net::Endpoint::parse(url));
  const auto http = net::HttpClient::create(
      endpoint, {.tls = {.ca_pem = record.token.ca_pem}, .connect_timeout = join_timeout});
  if (!http) {
    return fail(Code::unauthenticated, "the certificate in the join token is damaged or cut short");
  }
  const auto reply = (*http)->send({.method = "POST",
                                    .target = std::string(join_path),
                                    .headers = {{"authorization", "Bearer " + record.lasting},
                                                {join_header, record.token.secret}},
                                    .timeout = join_timeout});
  if (!reply) return fail(Code::unavailable, "{}", reply.error().message);
  const auto body = nlohmann::json::parse(reply->body, nullptr, /*allow_exceptions=*/false);
  if (reply->status != 200) {
    return fail(reply->status == 401 ? Code::unauthenticated : Code::unavailable, "{} refused: {}",
                url, resource::text_of(resource::member(body, "message")));
  }
  if (resource::text_of(resource::member(body, "subject")) == record.token.subject &&
      resource::text_of(resource::member(body, "role")) == resource::role_name(record.token.role)) {
    return {};
  }
  return fail(Code::unauthenticated, "the name in the join token has been edited");
}

Result<> redeem_anywhere(const std::vector<std::string>& urls, const JoinRecord& record) {
  std::vector<std::string> failures;
  failures.reserve(urls.size());
  for (const std::string& url : urls) {
    Result<> redeemed = redeem_at(url, record);
    if (redeemed || redeemed.error().code != Code::unavailable) return redeemed;
    failures.push_back(redeemed.error().message);
  }
  return fail(Code::unavailable, "cannot join: {}", absl::StrJoin(failures, "; "));
}

Result<> check_token_fits(const JoinOptions& options, const Credential& token,
                          const std::optional<JoinRecord>& joined) {
  if (token.role != options.role) {
    return fail(Code::invalid_argument, "this join token is for a {}, not a {}",
                resource::role_name(token.role), resource::role_name(options.role));
  }
  if (!joined || joined->token.subject == token.subject) return {};
  return fail(Code::invalid_argument,
              "{} has joined as {}, and this token is for {}. Use a directory for each",
              options.directory.string(), joined->token.subject, token.subject);
}

}  // namespace

std::string to_text(const Credential& token) {
  return fmt::format(
      "{}:{}:{}:{}:{}", join_token_mark, resource::role_name(token.role), token.subject,
      token.secret,
      absl::StrReplaceAll(token.ca_pem, {{pem_start, ""}, {pem_end, ""}, {"\n", ""}}));
}

Result<Credential> parse_join_token(std::string_view text) {
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  constexpr std::size_t part_count = 5;
  constexpr int pem_line_bytes = 64;
  std::string line(text.substr(text.starts_with(byte_order_mark) ? byte_order_mark.size() : 0));
  std::erase_if(line, [](unsigned char c) { return absl::ascii_isspace(c); });
  const std::vector<std::string> parts = absl::StrSplit(line, ':');
  const bool is_text =
      std::ranges::all_of(line, [](unsigned char c) { return absl::ascii_isgraph(c); });
  const auto role =
      is_text && parts.size() == part_count ? resource::parse_role(parts[1]) : std::nullopt;
  if (!role || !resource::is_narrow(*role) || parts[0] != join_token_mark || parts[4].empty()) {
    return fail(Code::invalid_argument,
                "that is not a whole join token, which is one long line of plain text that starts "
                "with \"{}:\"",
                join_token_mark);
  }
  const std::string lines =
      absl::StrJoin(absl::StrSplit(parts[4], absl::ByLength(pem_line_bytes)), "\n");
  return Credential{*role, parts[2], fmt::format("{}{}\n{}", pem_start, lines, pem_end), parts[3]};
}

Result<std::string> server_url(std::string_view address) {
  const bool has_scheme = address.find("://") != std::string_view::npos;
  const auto endpoint =
      net::Endpoint::parse(fmt::format("{}{}", has_scheme ? "" : "https://", address));
  if (endpoint && endpoint->tls && !endpoint->is_unix()) return endpoint->url();
  return fail(Code::invalid_argument, "a server's address is https://HOST:PORT, not \"{}\"",
              address);
}

Result<Credential> join(const JoinOptions& options) {
  const Files files;
  const Path joined_file = options.directory / "credential";
  const Path pending_file = options.directory / "credential.pending";
  std::vector<std::string> urls;
  urls.reserve(options.servers.size());
  for (const std::string& address : options.servers) {
    KEELSON_LET(url, server_url(address));
    urls.push_back(std::move(url));
  }
  KEELSON_LET(joined, read_join_record(joined_file));
  KEELSON_LET(pending, read_join_record(pending_file));

  if (!options.token.empty()) {
    KEELSON_LET(token, parse_join_token(options.token));
    KEELSON_TRY(check_token_fits(options, token, joined));
    const auto holds_token = [&](const std::optional<JoinRecord>& record) {
      return record && record->token.secret == token.secret;
    };
    if (!holds_token(joined)) {
      KEELSON_LET(fresh, make_secret());
      pending = JoinRecord{token, holds_token(pending) ? pending->lasting : fresh};
      KEELSON_TRY(files.make_directories(options.directory));
      KEELSON_TRY(write_join_record(pending_file, *pending));
    }
  }
  if (!pending) {
    if (joined) return joined->credential();
    return fail(Code::invalid_argument, "{} has not joined a server yet, so it needs a join token",
                options.directory.string());
  }

  if (urls.empty()) return fail(Code::invalid_argument, "joining needs a server's address");
  if (const Result<> redeemed = redeem_anywhere(urls, *pending); !redeemed) {
    if (redeemed.error().code == Code::unauthenticated) KEELSON_TRY(files.remove_all(pending_file));
    return fail(redeemed.error());
  }
  KEELSON_TRY(files.rename(pending_file, joined_file));
  KEELSON_TRY(files.sync_directory(options.directory));
  return pending->credential();
}

}  // namespace keelson::access
