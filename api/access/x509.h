// api/access/x509.h: makes and reads the authority's and the server's certificates.
//
// A "pair" is PEM text with a certificate and then its P-256 key, so one rename replaces both.
// Every certificate is valid from 1970, since an appliance may wake with no idea of the date.
#pragma once

#include <set>
#include <string>

#include "store/types.h"

namespace keelson::access {

struct CertificateFacts {
  std::set<std::string> names;  // Addresses are spelled as canonical_name() spells them.
  Time expires;
};

// The last second that a certificate can name, which by convention means never.
inline constexpr Time never_expires{std::chrono::seconds(253'402'300'799)};

// A host name in lower case, or an address in its shortest form. Anything else is refused.
[[nodiscard]] Result<std::string> canonical_name(const std::string& name);

[[nodiscard]] Result<std::string> make_authority_pair();
[[nodiscard]] Result<std::string> make_server_pair(const std::string& authority_pair,
                                                   const CertificateFacts& facts);

// The certificate without its key.
[[nodiscard]] Result<std::string> certificate_of(const std::string& pair);
// Fails unless the key fits the certificate and the authority signed it.
[[nodiscard]] Result<CertificateFacts> inspect_server_pair(const std::string& pair,
                                                           const std::string& authority_pair);

}  // namespace keelson::access
