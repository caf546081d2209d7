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

Result<std::string> make_secret() {
  std::string random(secret_bytes, '\0');
  if (RAND_priv_bytes(reinterpret_cast<unsigned char*>(random.data()), secret_bytes) != 1) {
    return fail(Code::internal, "the system gave no random bytes");
  }
  return "keelson_" + absl::WebSafeBase64Escape(random);
}

void remember(std::vector<std::weak_ptr<net::Exchange>>& exchanges, const net::ExchangePtr& added) {
  if (exchanges.size() == exchanges.capacity()) {
    std::erase_if(exchanges, [](const auto& exchange) { return exchange.expired(); });
    exchanges.reserve(2 * exchanges.size() + spare_exchange_slots);
  }
  exchanges.emplace_back(added);
}

}  // namespace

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
    const std::string name(text_of(member(token, "name")));
    const std::string bytes = absl::HexStringToBytes(std::string(text_of(member(token, "sha256"))));
    Hash hash{};
    if (!role || !check_token_name(name) || bytes.size() != hash.size()) return damaged();
    std::ranges::copy(bytes, hash.begin());
    entries_[hash].info = {{name, *role}, std::string(text_of(member(token, "created")))};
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
  }
  return Files().replace(file_, nlohmann::json{{"tokens", std::move(stored)}}.dump(2) + "\n");
}

Result<std::string> Tokens::create(TokenInfo info) {
  KEELSON_TRY(check_token_name(info.caller.name));
  const std::lock_guard change(change_mutex_);
  Listing tokens = listing();
  const auto same_name = [&](const auto& token) {
    return token.second.caller.name == info.caller.name;
  };
  if (std::ranges::any_of(tokens, same_name)) {
    return fail(Code::already_exists,
                "a token named \"{}\" exists; revoke it first, or choose another name",
                info.caller.name);
  }
  if (tokens.size() >= max_tokens) {
    return fail(Code::too_large, "there are already {} tokens; revoke some first", max_tokens);
  }
  KEELSON_LET(secret, make_secret());
  const Hash hash = hash_of(secret);
  tokens.emplace_back(hash, info);
  KEELSON_TRY(save(tokens));
  const std::lock_guard lock(mutex_);
  entries_[hash].info = std::move(info);
  return secret;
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
  if (found == entries_.end()) return std::nullopt;
  // Under the same lock, so that no exchange slips in behind a revocation.
  if (exchange) remember(found->second.exchanges, exchange);
  return found->second.info.caller;
}

}  // namespace keelson::access
