// api/access/join.h: how an agent or an edge site trades a join token for a lasting credential.
//
// A join token carries the authority's certificate, so nothing is ever sent to an unverified
// server. The joiner makes its own lasting secret, and saves it before it asks. So a crash at any
// point leaves either an unused token or a secret that works, and joining again finishes the job.
//
//   POST /keelson/v1/join   with the lasting secret as the bearer token, and the join token's
//   secret
//                           in `keelson-join`; 200 with {"role", "subject"}
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "api/resource/caller.h"
#include "store/files.h"

namespace keelson::access {

inline constexpr std::string_view join_path = "/keelson/v1/join";
inline constexpr std::string_view join_header = "keelson-join";

struct Credential {
  resource::Role role = resource::Role::node;
  std::string subject;
  std::string ca_pem;
  std::string secret;  // The bearer token.
};

// A join token is a Credential as one line: "keelson-join:ROLE:SUBJECT:SECRET:CERTIFICATE".
[[nodiscard]] std::string to_text(const Credential& token);
// Ignores white space and a byte order mark. No failure repeats the text.
[[nodiscard]] Result<Credential> parse_join_token(std::string_view text);

struct JoinOptions {
  Path directory;  // Gets the file `credential`. The caller keeps other processes out of it.
  resource::Role role = resource::Role::node;
  std::vector<std::string> servers = {};  // "https://HOST:PORT" or "HOST:PORT", tried in turn.
  std::string token = {};                 // Needed only the first time.
};

// "https://HOST:PORT", from either form of `JoinOptions::servers`.
[[nodiscard]] Result<std::string> server_url(std::string_view address);

// Sends nothing if the directory has joined already, and there is no token or the same one. Another
// token must be for the same subject. After `unavailable`, call it again.
[[nodiscard]] Result<Credential> join(const JoinOptions& options);

}  // namespace keelson::access
