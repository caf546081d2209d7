#include "api/access/tokens.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <openssl/evp.h>
#include <openssl/rand.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "api/access/sharing.h"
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

constexpr auto name_in = [](const auto& token) -> const std::string& {
  return token.second.caller.name;
};

tl::unexpected<Error> no_such_token(std::string_view name) {
  return fail(Code::not_found, "no token is named \"{}\"; see `keelson token list`", name);
}

void remember(std::vector<std::weak_ptr<net::Exchange>>& exchanges, const net::ExchangePtr& added) {
  // Even a weak pointer keeps an exchange's memory, and each of many nodes asks all the time.
  while (!exchanges.empty() && exchanges.back().expired()) exchanges.pop_back();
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

Tokens::Tokens(Path file, std::shared_ptr<const Sharing> sharing)
    : file_(std::move(file)),
      sharing_(std::move(sharing)),
      sha256_(EVP_MD_fetch(nullptr, "SHA256", nullptr), EVP_MD_free) {}

Result<std::unique_ptr<Tokens>> Tokens::open(Path file, std::shared_ptr<const Sharing> sharing) {
  std::unique_ptr<Tokens> tokens(new Tokens(std::move(file), std::move(sharing)));
  if (Files().exists(tokens->file_)) KEELSON_TRY(tokens->load());
  if (tokens->sharing_) KEELSON_TRY(tokens->catch_up());
  return tokens;
}

Tokens::Hash Tokens::hash_of(std::string_view secret) const {
  Hash hash{};
  invariant(EVP_Digest(secret.data(), secret.size(), reinterpret_cast<unsigned char*>(hash.data()),
                       nullptr, sha256_.get(), nullptr) == 1,
            "OpenSSL computes SHA-256");
  return hash;
}

std::optional<Tokens::Document> Tokens::parse(const std::string& text) {
  using resource::member;
  const auto stored = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!member(stored, "tokens").is_array()) return std::nullopt;
  Document document;
  if (member(stored, "changes").is_number_unsigned()) stored["changes"].get_to(document.changes);
  for (const nlohmann::json& token : member(stored, "tokens")) {
    const auto text_at = [&](const char* key) {
      return std::string(resource::text_of(member(token, key)));
    };
    const auto role = resource::parse_role(text_at("role"));
    const std::string bytes = absl::HexStringToBytes(text_at("sha256"));
    Hash hash{};
    if (!role || bytes.size() != hash.size()) return std::nullopt;
    const resource::Caller holder{text_at("name"), *role, text_at("subject")};
    if (!check_holder(holder)) return std::nullopt;
    std::ranges::copy(bytes, hash.begin());
    document.tokens.emplace_back(hash, TokenInfo{holder, text_at("created"), text_at("expires")});
  }
  return document;
}

// One token on each line.
std::string Tokens::text_of(const Document& document) {
  std::string text = fmt::format(R"({{"changes": {}, "tokens": [)", document.changes);
  for (const auto& [hash, info] : document.tokens) {
    nlohmann::json token = {{"name", info.caller.name},
                            {"role", resource::role_name(info.caller.role)},
                            {"created", info.created},
                            {"sha256", absl::BytesToHexString({hash.data(), hash.size()})}};
    if (!info.caller.subject.empty()) token["subject"] = info.caller.subject;
    if (!info.expires.empty()) token["expires"] = info.expires;
    text.append(text.back() == '[' ? "\n" : ",\n").append(token.dump());
  }
  return text + "\n]}\n";
}

Result<> Tokens::load() {
  KEELSON_LET(text, Files().read(file_));
  const std::optional<Document> document = parse(text);
  if (!document) {
    return fail(
        Code::corrupt, "{} is damaged. Delete it to {}", file_.string(),
        sharing_ ? "take the other instances' tokens" : "revoke every token and start afresh");
  }
  adopt(*document);
  return {};
}

void Tokens::adopt(const Document& document) {
  absl::flat_hash_map<Hash, Entry> entries;
  entries.reserve(document.tokens.size());
  for (const auto& [hash, info] : document.tokens) entries[hash].info = info;
  {
    const std::lock_guard lock(mutex_);
    for (auto& [hash, entry] : entries) {
      if (auto kept = entries_.extract(hash)) entry.exchanges = std::move(kept.mapped().exchanges);
    }
    entries_.swap(entries);
  }
  changes_ = document.changes;
  for (const auto& [hash, revoked] : entries) {
    for (const auto& exchange : revoked.exchanges) {
      if (const net::ExchangePtr open = exchange.lock()) open->abort();
    }
  }
}

Result<> Tokens::change(Edit edit) {
  std::unique_lock changing(change_mutex_);
  for (bool written = false; !written;) {
    if (sharing_) KEELSON_TRY(read_shared());
    Document next{changes_ + 1, listing()};
    KEELSON_LET(differs, edit(next.tokens));
    if (!sharing_) {
      if (differs) KEELSON_TRY(Files().replace(file_, text_of(next)).map([&] { adopt(next); }));
      return {};
    }
    KEELSON_LET(done, differs ? write_shared(next, revision_.value_or(Revision{})) : true);
    written = done;
  }
  const Revision revision = revision_.value_or(Revision{});
  changing.unlock();
  sharing_->await_others(revision);
  return {};
}

Result<Revision> Tokens::catch_up() {
  const std::lock_guard changing(change_mutex_);
  KEELSON_TRY(read_shared());
  return revision_.value_or(Revision{});
}

Result<> Tokens::read_shared() {
  while (true) {
    KEELSON_LET(head,
                sharing_->kv.range({.keys = {std::string(tokens_key), {}}, .keys_only = true}));
    if (!head.entries.empty() && head.entries[0].mod_revision == revision_) return {};
    KEELSON_LET(stored, sharing_->kv.get(tokens_key));
    // The store has been restored from a backup, which holds no credentials.
    if (!stored) KEELSON_TRY(share_authority(sharing_->kv, file_.parent_path()));
    const std::optional<Document> document = stored ? parse(stored->value) : std::nullopt;
    if (stored && !document) {
      return fail(Code::corrupt,
                  "the key {} is damaged. Delete it, and an instance puts its copy there",
                  tokens_key);
    }
    if (stored && document->changes >= changes_) {
      adopt_shared(*document, stored->value, stored->mod_revision);
      return {};
    }
    if (stored) spdlog::warn("the store's tokens are older than this instance's; replacing them");
    KEELSON_LET(written,
                write_shared({changes_, listing()}, stored ? stored->mod_revision : Revision{}));
    if (written) return {};
  }
}

Result<bool> Tokens::write_shared(const Document& document, Revision replaced) {
  const std::string key(tokens_key);
  const std::string text = text_of(document);
  KEELSON_LET(outcome, sharing_->kv.commit(Txn{}.if_unchanged(key, replaced).put(key, text)));
  if (outcome.succeeded) adopt_shared(document, text, outcome.revision);
  return outcome.succeeded;
}

void Tokens::adopt_shared(const Document& document, const std::string& text, Revision revision) {
  adopt(document);
  revision_ = revision;
  // The store has them, so a full disk here must not hold up a revocation.
  if (const Result<> saved = Files().replace(file_, text); !saved) {
    spdlog::error("cannot keep a copy of the tokens: {}", saved.error().message);
  }
  sharing_->acknowledge(revision);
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

Result<std::string> Tokens::create(TokenInfo info) {
  KEELSON_TRY(check_holder(info.caller));
  KEELSON_LET(secret, make_secret());
  KEELSON_TRY(change([&](Listing& tokens) -> Result<bool> {
    const auto earlier = std::ranges::find(tokens, info.caller.name, name_in);
    if (earlier != tokens.end()) {
      if (info.expires.empty() || earlier->second.expires.empty()) {
        return fail(Code::already_exists,
                    "a token named \"{}\" exists; revoke it first, or choose another name",
                    info.caller.name);
      }
      tokens.erase(earlier);
    }
    if (tokens.size() >= max_tokens) {
      return fail(Code::too_large, "there are already {} tokens; revoke some first", max_tokens);
    }
    tokens.emplace_back(hash_of(secret), info);
    return true;
  }));
  return secret;
}

Result<resource::Caller> Tokens::redeem(std::string_view join_secret, std::string_view lasting,
                                        std::string_view now) {
  const Hash spent = hash_of(join_secret);
  const Hash kept = hash_of(lasting);
  resource::Caller holder;
  KEELSON_TRY(change([&](Listing& tokens) -> Result<bool> {
    const auto known = std::ranges::find(tokens, kept, &Listing::value_type::first);
    if (known != tokens.end() && known->second.expires.empty() &&
        resource::is_narrow(known->second.caller.role)) {
      holder = known->second.caller;
      return false;
    }
    const auto offered = std::ranges::find(tokens, spent, &Listing::value_type::first);
    if (known != tokens.end() || offered == tokens.end() || offered->second.expires.empty()) {
      return fail(Code::unauthenticated, "the join token is unknown, used or revoked");
    }
    if (offered->second.expires <= now) {
      return fail(Code::unauthenticated, "the join token expired at {}", offered->second.expires);
    }
    holder = offered->second.caller;
    *offered = {kept, TokenInfo{holder, std::string(now)}};
    return true;
  }));
  return holder;
}

bool Tokens::is_join_token(std::string_view secret) const {
  const Hash hash = hash_of(secret);
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(hash);
  return found != entries_.end() && !found->second.info.expires.empty();
}

Result<> Tokens::revoke(std::string_view name) {
  if (!sharing_) {
    const std::lock_guard changing(change_mutex_);
    return revoke_alone(name);
  }
  return change([&](Listing& tokens) -> Result<bool> {
    if (std::erase_if(tokens, [&](const auto& token) { return name_in(token) == name; }) > 0)
      return true;
    return no_such_token(name);
  });
}

Result<> Tokens::revoke_alone(std::string_view name) {
  Document next{changes_ + 1, listing()};
  if (std::erase_if(next.tokens, [&](const auto& token) { return name_in(token) == name; }) == 0 &&
      !unsaved_revocation_) {
    return no_such_token(name);
  }
  adopt(next);
  const Result<> saved = Files().replace(file_, text_of(next));
  unsaved_revocation_ = !saved;
  if (saved) return {};
  return fail(saved.error().code,
              "the token is refused for now, but would work again after a restart: {}. Fix that, "
              "then revoke it again",
              saved.error().message);
}

void Tokens::admit(std::string_view secret, resource::Caller holder) {
  admitted_.emplace(hash_of(secret), std::move(holder));
}

std::vector<TokenInfo> Tokens::list() const {
  std::vector<TokenInfo> tokens;
  for (auto& [hash, info] : listing()) tokens.push_back(std::move(info));
  return tokens;
}

std::optional<resource::Caller> Tokens::find(std::string_view secret,
                                             const net::ExchangePtr& exchange) {
  const Hash hash = hash_of(secret);
  if (admitted_ && admitted_->first == hash) return admitted_->second;
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(hash);
  if (found == entries_.end() || !found->second.info.expires.empty()) return std::nullopt;
  // Under the same lock, so that no exchange slips in behind a revocation.
  if (exchange) remember(found->second.exchanges, exchange);
  return found->second.info.caller;
}

}  // namespace keelson::access
