// api/access/tokens.h: the bearer tokens that are good, kept as hashes in one file.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

#include <array>
#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "api/net/exchange.h"
#include "api/resource/caller.h"
#include "store/files.h"
#include "store/types.h"

struct evp_md_st;

namespace keelson::access {

struct Sharing;

inline constexpr std::size_t max_tokens = 10'000;

struct TokenInfo {
  resource::Caller caller;
  std::string created;  // RFC 3339
  // Set only for a join token, which opens nothing but can be redeemed once before then.
  std::string expires = {};
};

[[nodiscard]] Result<std::string> make_secret();

// Callable from any thread. create(), redeem() and revoke() wait for the disk; nothing else does.
// With `sharing` they wait for the store and the other instances, and catch_up() for the store.
class Tokens {
 public:
  [[nodiscard]] static Result<std::unique_ptr<Tokens>> open(
      Path file, std::shared_ptr<const Sharing> sharing = {});

  // Takes in the other instances' changes, and returns the revision of the tokens' key.
  [[nodiscard]] Result<Revision> catch_up();
  // Accepts one more secret, which is neither listed nor saved. Call it before any `find`.
  void admit(std::string_view secret, resource::Caller holder);

  // Returns the secret, which cannot be had again.
  // A join token takes the place of an earlier join token of the same name.
  [[nodiscard]] Result<std::string> create(TokenInfo info);
  // In one step, ends a join token and makes `lasting` a token of the same name, role and subject.
  // Safe to repeat. `now` is in the form of `TokenInfo::expires`.
  [[nodiscard]] Result<resource::Caller> redeem(std::string_view join_secret,
                                                std::string_view lasting, std::string_view now);
  [[nodiscard]] bool is_join_token(std::string_view secret) const;
  // The token stops working at once; on the embedded store, even if the file then cannot be
  // written.
  [[nodiscard]] Result<> revoke(std::string_view name);
  [[nodiscard]] std::vector<TokenInfo> list() const;  // By name.

  // Whose secret this is, unless it is a join token. If `exchange` is given, revoking the token
  // will break it off.
  [[nodiscard]] std::optional<resource::Caller> find(std::string_view secret,
                                                     const net::ExchangePtr& exchange = nullptr);

 private:
  // A secret is 256 random bits, so a fast hash with no salt is enough.
  using Hash = std::array<char, 32>;
  struct Entry {
    TokenInfo info;
    // Those that are over are dropped whenever the vector is full.
    std::vector<std::weak_ptr<net::Exchange>> exchanges = {};
  };
  using Listing = std::vector<std::pair<Hash, TokenInfo>>;

  struct Document {
    std::uint64_t changes = 0;
    Listing tokens;
  };
  // Returns whether it changed the listing.
  using Edit = absl::FunctionRef<Result<bool>(Listing&)>;

  Tokens(Path file, std::shared_ptr<const Sharing> sharing);
  [[nodiscard]] Hash hash_of(std::string_view secret) const;
  [[nodiscard]] static std::optional<Document> parse(const std::string& text);
  [[nodiscard]] static std::string text_of(const Document& document);
  [[nodiscard]] Result<> load();
  [[nodiscard]] Result<> change(Edit edit);
  // The next five need `change_mutex_`.
  void adopt(const Document& document);
  void adopt_shared(const Document& document, const std::string& text, Revision revision);
  [[nodiscard]] Result<> read_shared();
  [[nodiscard]] Result<bool> write_shared(const Document& document, Revision replaced);
  [[nodiscard]] Result<> revoke_alone(std::string_view name);
  [[nodiscard]] Listing listing() const;

  const Path file_;
  const std::shared_ptr<const Sharing> sharing_;
  const std::shared_ptr<evp_md_st> sha256_;
  std::mutex change_mutex_;  // Orders the writers of the file, and guards the next three.
  std::uint64_t changes_ = 0;
  std::optional<Revision> revision_;  // Of the shared key, as last read or written.
  bool unsaved_revocation_ = false;
  std::optional<std::pair<Hash, resource::Caller>> admitted_;
  mutable std::mutex mutex_;
  absl::flat_hash_map<Hash, Entry> entries_;
};

}  // namespace keelson::access
