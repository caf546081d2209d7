// controllers/placement/sites.h: what the hub knows of each site: what it should hold, what it has
// reported, and whether it is in contact. It does no I/O and reads no clock.
//
// Reports live only in memory. Sites send them all again to a hub that has restarted, been restored
// or taken over, so none can come from a lost future, and none costs a write.
#pragma once
#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <map>
#include <optional>
#include <set>
#include <string>

#include "controllers/placement/alarm.h"
#include "controllers/placement/fleet.h"

namespace keelson::placement {

inline constexpr size_t max_site_status_bytes = size_t{32} << 20;

enum class Contact {
  awaited,  // Not heard yet, but it may only be that this hub has just begun to listen.
  online,
  silent,
  other_hub,  // It is heard, and follows another store.
};

struct Site {
  controllers::Metadata location;
  std::chrono::seconds silence{};
  BundlePtr bundle;

  Contact contact = Contact::awaited;
  std::optional<Instant> last_heard;
  Instant silent_at;
  int64_t session = 0;
  absl::flat_hash_map<std::string, Report> reports;
  size_t status_bytes = 0;
  // The keys that it has yet to apply, and those that it has yet to remove.
  std::set<std::string> behind;
  std::set<std::string> leaving;

  [[nodiscard]] bool is_online() const { return contact == Contact::online; }
  // Null if there is none.
  [[nodiscard]] const Report* report_on(const std::string& key) const;
  [[nodiscard]] bool has_applied(const Item& item) const { return !behind.contains(item.key); }
};

// What has changed about one site.
struct Touch {
  bool whole = false;       // Its Location or its contact; it may be gone.
  bool membership = false;  // Which Placement sends which key.
  absl::flat_hash_set<std::string> keys;

  void merge(const Touch& other);
};

using Touches = absl::flat_hash_map<std::string, Touch>;

class Sites {
 public:
  // Takes the Locations and bundles of a resolved fleet.
  void follow(const Fleet& fleet, Instant now);
  // Fails with `conflict` if the site must begin a new session.
  [[nodiscard]] Result<Receipt> hear(const std::string& name, Reports reports, Instant now);
  // Marks the sites that have fallen silent. Returns when to call it again.
  Instant expire(Instant now);
  // For when another instance may have been hearing them.
  void forget_reports(Instant now);

  [[nodiscard]] const std::map<std::string, Site>& all() const { return sites_; }
  [[nodiscard]] const Site* find(const std::string& name) const;
  [[nodiscard]] Touches take_touches() { return std::exchange(touches_, {}); }

 private:
  void rebundle(Site& site, const BundlePtr& bundle);
  void judge(Site& site, const std::string& key);
  void record(Site& site, const std::string& key, std::optional<Report> report);
  void clear_reports(Site& site);
  void set_contact(Site& site, Contact contact);
  void expect_by(Site& site, Instant now);

  std::string hub_id_;
  std::map<std::string, Site> sites_;
  Touches touches_;
  Instant next_expiry_ = never;
};

}  // namespace keelson::placement
