#include "api/access/tokens.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <openssl/evp.h>
#include <openssl/rand.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "api/resource/object.h"

namespace keelson::access {
namespace {

constexpr std::size_t max_token_name_bytes = 63;
constexpr std::size_t secret_bytes = 32;
constexpr std::size_t spare_exchange_slots = 64;

Result<> check_token_name(std::string_view name) {
  constexpr std::string_view punctuation = "-_.@";
  const auto allowed = [&](char c) {
    return absl::ascii_isalnum(static_cast<unsigned char>(c)) ||
           punctuation.find(c) != std::string_view::npos;
  };
  if (!name.empty() && name.size() <= max_token_name_bytes && std::ranges::all_of(name, allowed) &&
      punctuation.find(name[0]) == std::string_view::npos) {
    return {};
  }
  return fail(
      Code::invalid_argument,
      "a token's name is up to {} letters, digits and \"{}\", and starts with a letter or digit",
      max_token_name_bytes, punctuation);
}

// The name of a narrow token is made from its subject, which the issuer has checked.
Result<> check_holder(const resource::Caller& holder) {
  return check_token_name(resource::is_narrow(holder.role) ? holder.subject : holder.name);
}

void remember(std::vector<std::weak_ptr<net::Exchange>>& exchanges, const net::ExchangePtr& added) {
  if (exchanges.size() == exchanges.capacity()) {
    std::erase_if(exchanges, [](const auto& exchange) { return exchange.expired(); });
    exchanges.reserve(2 * exchanges.size() + spare_exchange_slots);
  }
  exchanges.emplace_back(added);
}

}  // namespace

Result<std::string> make_secret() {
  std::string random(secret_bytes, '\0');
  if (RAND_priv_bytes(reinterpret_cast<unsigned char*>(random.data()), secret_bytes) != 1) {
    return fail(Code::internal, "the system gave no random bytes");
  }
  return "keelson_" + absl::WebSafeBase64Escape(random);
}

Tokens::Tokens(Path file)
    : file_(std::move(file)), sha256_(EVP_MD_fetch(nullptr, "SHA256", nullptr), EVP_MD_free) {}

Result<std::unique_ptr<Tokens>> Tokens::open(Path file) {
  std::unique_ptr<Tokens> tokens(new Tokens(std::move(file)));
  if (Files().exists(tokens->file_)) KEELSON_TRY(tokens->load());
  return tokens;
}

Tokens::Hash Tokens::hash_of(std::string_view secret) const {
  Hash hash{};
  invariant(EVP_Digest(secret.data(), secret.size(), reinterpret_cast<unsigned char*>(hash.data()),
                       nullptr, sha256_.get(), nullptr) == 1,
            "OpenSSL computes SHA-256");
  return hash;
}

Result<> Tokens::load() {
  using resource::member;
  using resource::text_of;
  const auto damaged = [&] {
    return fail(Code::corrupt, "{} is damaged. Delete it to revoke every token and start afresh",
                file_.string());
  };
  KEELSON_LET(text, Files().read(file_));
  const auto stored = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!member(stored, "tokens").is_array()) return damaged();
  for (const nlohmann::json& token : member(stored, "tokens")) {
    const auto role = resource::parse_role(text_of(member(token, "role")));
    const auto text_at = [&](const char* key) { return std::string(text_of(member(token, key))); };
    const std::string bytes = absl::HexStringToBytes(text_at("sha256"));
    Hash hash{};
    if (!role || bytes.size() != hash.size()) return damaged();
    const resource::Caller holder{text_at("name"), *role, text_at("subject")};
    if (!check_holder(holder)) return damaged();
    std::ranges::copy(bytes, hash.begin());
    entries_[hash].info = {holder, text_at("created"), text_at("expires")};
  }
  return {};
}

Tokens::Listing Tokens::listing() const {
  Listing tokens;
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [hash, entry] : entries_) tokens.emplace_back(hash, entry.info);
  }
  std::ranges::sort(tokens, [](const auto& one, const auto& other) {
    return one.second.caller.name < other.second.caller.name;
  });
  return tokens;
}

Result<> Tokens::save(const Listing& tokens) const {
  nlohmann::json stored = nlohmann::json::array();
  for (const auto& [hash, info] : tokens) {
    stored.push_back({{"name", info.caller.name},
                      {"role", resource::role_name(info.caller.role)},
                      {"created", info.created},
                      {"sha256", absl::BytesToHexString({hash.data(), hash.size()})}});
    if (!info.caller.subject.empty()) stored.back()["subject"] = info.caller.subject;
    if (!info.expires.empty()) stored.back()["expires"] = info.expires;
  }
  return Files().replace(file_, nlohmann::json{{"tokens", std::move(stored)}}.dump(2) + "\n");
}

Result<std::string> Tokens::create(TokenInfo info) {
  KEELSON_TRY(check_holder(info.caller));
  const std::lock_guard change(change_mutex_);
  Listing tokens = listing();
  const auto same_name = [&](const auto& token) {
    return token.second.caller.name == info.caller.name;
  };
  std::optional<Hash> replaced;
  if (const auto earlier = std::ranges::find_if(tokens, same_name); earlier != tokens.end()) {
    if (info.expires.empty() || earlier->second.expires.empty()) {
      return fail(Code::already_exists,
                  "a token named \"{}\" exists; revoke it first, or choose another name",
                  info.caller.name);
    }
    replaced = earlier->first;
    tokens.erase(earlier);
  }
  if (tokens.size() >= max_tokens) {
    return fail(Code::too_large, "there are already {} tokens; revoke some first", max_tokens);
  }
  KEELSON_LET(secret, make_secret());
  const Hash hash = hash_of(secret);
  tokens.emplace_back(hash, info);
  KEELSON_TRY(save(tokens));
  const std::lock_guard lock(mutex_);
  if (replaced) entries_.erase(*replaced);
  entries_[hash].info = std::move(info);
  return secret;
}

Result<resource::Caller> Tokens::redeem(std::string_view join_secret, std::string_view lasting,
                                        std::string_view now) {
  const Hash spent = hash_of(join_secret);
  const Hash kept = hash_of(lasting);
  const std::lock_guard change(change_mutex_);
  Listing tokens = listing();
  const auto known = std::ranges::find(tokens, kept, &Listing::value_type::first);
  if (known != tokens.end() && known->second.expires.empty() &&
      resource::is_narrow(known->second.caller.role)) {
    return known->second.caller;
  }
  const auto offered = std::ranges::find(tokens, spent, &Listing::value_type::first);
  if (known != tokens.end() || offered == tokens.end() || offered->second.expires.empty()) {
    return fail(Code::unauthenticated, "the join token is unknown, used or revoked");
  }
  if (offered->second.expires <= now) {
    return fail(Code::unauthenticated, "the join token expired at {}", offered->second.expires);
  }
  const TokenInfo info{offered->second.caller, std::string(now)};
  *offered = {kept, info};
  KEELSON_TRY(save(tokens));
  const std::lock_guard lock(mutex_);
  entries_.erase(spent);
  entries_[kept].info = info;
  return info.caller;
}

bool Tokens::is_join_token(std::string_view secret) const {
  const Hash hash = hash_of(secret);
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(hash);
  return found != entries_.end() && !found->second.info.expires.empty();
}

Result<> Tokens::revoke(std::string_view name) {
  const std::lock_guard change(change_mutex_);
  std::optional<Entry> revoked;
  {
    const std::lock_guard lock(mutex_);
    const auto found = std::find_if(entries_.begin(), entries_.end(), [&](const auto& entry) {
      return entry.second.info.caller.name == name;
    });
    if (found != entries_.end()) revoked = std::move(entries_.extract(found).mapped());
  }
  if (revoked) {
    for (const auto& exchange : revoked->exchanges) {
      if (const net::ExchangePtr open = exchange.lock()) open->abort();
    }
  } else if (!unsaved_revocation_) {
    return fail(Code::not_found, "no token is named \"{}\"; see `keelson token list`", name);
  }
  const Result<> saved = save(listing());
  unsaved_revocation_ = !saved;
  if (saved) return {};
  return fail(saved.error().code,
              "the token is refused for now, but would work again after a restart: {}. Fix that, "
              "then revoke it again",
              saved.error().message);
}

std::vector<TokenInfo> Tokens::list() const {
  std::vector<TokenInfo> tokens;
  for (auto& [hash, info] : listing()) tokens.push_back(std::move(info));
  return tokens;
}

std::optional<resource::Caller> Tokens::find(std::string_view secret,
                                             const net::ExchangePtr& exchange) {
  const Hash hash = hash_of(secret);
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(hash);
  if (found == entries_.end() || !found->second.info.expires.empty()) return std::nullopt;
  // Under the same lock, so that no exchange slips in behind a revocation.
  if (exchange) remember(found->second.exchanges, exchange);
  return found->second.info.caller;
}

}  // namespace keelson::access
