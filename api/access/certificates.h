// api/access/certificates.h: keeps the authority, and a server certificate that is always good.
#pragma once

#include <chrono>
#include <set>
#include <string>
#include <vector>

#include "api/access/x509.h"
#include "store/files.h"

namespace keelson::access {

inline constexpr std::chrono::days certificate_lifetime{365};
inline constexpr std::chrono::days renew_when_left{120};

// Whether listening on `host` means listening on all of the machine's addresses.
[[nodiscard]] bool is_wildcard(const std::string& host);

// One thread at a time calls renew(); any may call the rest.
class Certificates {
 public:
  // Makes the authority if there is none. `names` are those of AccessOptions.
  [[nodiscard]] static Result<Certificates> open(const Path& directory,
                                                 std::vector<std::string> names);

  // Issues a new server certificate if the present one is missing, damaged or ageing, or if the
  // names have changed. Otherwise it writes nothing.
  [[nodiscard]] Result<> renew(Time now) const;

  [[nodiscard]] Path server_file() const { return directory_ / "server.pem"; }
  [[nodiscard]] const std::string& authority_certificate() const { return authority_certificate_; }

 private:
  Path directory_;
  std::vector<std::string> names_;
  std::string authority_pair_;
  std::string authority_certificate_;
};

}  // namespace keelson::access
