// controllers/service/zone.h: the names that the DNS server answers for.
//
// A name is its labels in lower case, each followed by a dot, from the top down:
// "internal.keelson.svc.default.web.". So a name's descendants follow it in order.
#pragma once
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "controllers/service/address.h"

namespace keelson::service {

// Of every record, and of the absence of one.
inline constexpr int dns_ttl_seconds = 1;

// "web.default" gives "default.web.".
[[nodiscard]] std::string top_down(std::string_view dotted);
// Labels of 1 to 63 letters, digits, '-' and '_', and at most 253 bytes in all.
[[nodiscard]] bool is_dns_name(std::string_view dotted);

struct Records {
  struct Server {
    std::string name;  // Dotted.
    Address address;
    bool operator==(const Server&) const = default;
  };
  std::vector<Address> addresses;  // A and AAAA.
  std::vector<Server> servers;     // SRV.
  bool operator==(const Records&) const = default;
};

using Names = std::map<std::string, Records>;  // Dotted.

// Callable from any thread.
class Zone {
 public:
  explicit Zone(std::string domain);

  [[nodiscard]] const std::string& domain() const { return domain_; }  // Dotted.
  [[nodiscard]] const std::string& apex() const { return apex_; }      // Top down.

  // Replaces the dotted name `top` and everything below it. Names that DNS cannot hold are left
  // out.
  void replace(std::string_view top, Names names);

  // Null if neither the name nor any below it exists.
  [[nodiscard]] std::shared_ptr<const Records> find(const std::string& name) const;

 private:
  const std::string domain_;
  const std::string apex_;
  const std::shared_ptr<const Records> no_records_ = std::make_shared<Records>();
  mutable std::mutex mutex_;
  std::map<std::string, std::shared_ptr<const Records>> names_;
};

}  // namespace keelson::service
