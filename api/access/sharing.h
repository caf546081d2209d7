// api/access/sharing.h: keeps one authority and one list of tokens for all instances on a store.
//
//   /keelson/cluster/authority   the text of ca.pem
//   /keelson/cluster/tokens      the text of tokens.json, which counts its own changes
//
// Each instance keeps a copy of both in its files. A store that has none gets the first instance's,
// and so does a store whose tokens are older than an instance's. So a restore of the store neither
// revives a revoked token nor loses a new one.
#pragma once

#include <functional>
#include <string>
#include <thread>
#include <vector>

#include "api/kv/kv.h"

namespace keelson::access {

inline constexpr std::string_view authority_key = "/keelson/cluster/authority";
inline constexpr std::string_view tokens_key = "/keelson/cluster/tokens";

// All of it must outlive the Access. The functions are called from any thread.
struct Sharing {
  Kv& kv;
  // This instance now honours the tokens as they were at this revision of their key.
  std::function<void(Revision)> acknowledge;
  // Returns once every other instance honours that revision, or takes no token at all.
  std::function<void(Revision)> await_others;
  std::function<std::vector<std::string>()> other_urls;  // For kubeconfigs.
};

// Gives the store the credentials in `directory`, or new ones, if it has none. Otherwise it gives
// the directory the store's authority, and refuses one that has another. Returns the text of
// ca.pem.
[[nodiscard]] Result<std::string> share_authority(Kv& kv, const Path& directory);

// The bearer token with which instances call each other. Only holders of the authority's key know
// it.
[[nodiscard]] std::string instance_secret(std::string_view authority_pair);

// Calls `look` soon after each change of the tokens' key, and every second in any case.
[[nodiscard]] std::jthread follow_tokens(Kv& kv, std::function<void()> look);

}  // namespace keelson::access
