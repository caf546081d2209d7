#include "controllers/placement/sites.h"

#include <algorithm>
#include <utility>

#include "api/schema/cause.h"
#include "api/yaml/yaml.h"

namespace keelson::placement {
namespace {

constexpr size_t max_key_bytes = 1024;
// As many again as a mailbox holds may be on their way out.
constexpr size_t max_site_reports = 2 * max_mailbox_objects;

bool is_plain_object(const std::string& text) {
  if (!text.starts_with('{') || !Json::accept(text)) return false;
  // With so few brackets it cannot nest too deeply, which spares most statuses the slower reader.
  const auto brackets = std::ranges::count_if(text, [](char c) { return c == '{' || c == '['; });
  return std::cmp_less(brackets, yaml::max_depth) || yaml::parse_one(text).has_value();
}

// A site's word is shown to every viewer, so it is held to the limits whatever the site runs.
void tidy(Report& report, size_t room) {
  report.message = schema::shorten(report.message, max_message_bytes);
  if (report.status.empty()) return;
  if (report.status.size() <= std::min(room, max_status_bytes) && is_plain_object(report.status))
    return;
  report.status = {};
  report.message = "its status is left out, as too large or not an object";
}

}  // namespace

const Report* Site::report_on(const std::string& key) const {
  const auto found = reports.find(key);
  return found == reports.end() ? nullptr : &found->second;
}

void Touch::merge(const Touch& other) {
  whole = whole || other.whole;
  membership = membership || other.membership;
  whole ? keys.clear() : keys.insert(other.keys.begin(), other.keys.end());
}

const Site* Sites::find(const std::string& name) const {
  const auto found = sites_.find(name);
  return found == sites_.end() ? nullptr : &found->second;
}

void Sites::follow(const Fleet& fleet, Instant now) {
  if (std::exchange(hub_id_, fleet.id()) != fleet.id()) forget_reports(now);
  std::erase_if(sites_, [&](const auto& entry) {
    if (fleet.locations().contains(entry.first)) return false;
    touches_[entry.first].whole = true;
    return true;
  });
  for (const auto& [name, location] : fleet.locations()) {
    const auto [entry, is_new] = sites_.try_emplace(name);
    Site& site = entry->second;
    site.silence = location.silence;
    const controllers::Metadata& metadata = location.metadata;
    if (is_new || site.location.uid != metadata.uid || site.location.labels != metadata.labels ||
        site.location.generation != metadata.generation) {
      site.location = metadata;
      touches_[name].whole = true;
    }
    if (is_new) expect_by(site, now);
    if (site.bundle != location.bundle) rebundle(site, location.bundle);
  }
}

void Sites::rebundle(Site& site, const BundlePtr& bundle) {
  const BundlePtr before = std::exchange(site.bundle, bundle);
  if (!before || before->membership != bundle->membership) {
    touches_[site.location.name].membership = true;
  }
  const Items none;
  each_difference(
      before ? before->items : none, bundle->items,
      [&](const ItemPtr& old, const ItemPtr& now) { judge(site, (now ? now : old)->key); });
}

void Sites::judge(Site& site, const std::string& key) {
  const Item* item = find_item(site.bundle->items, key);
  const Report* report = site.report_on(key);
  const auto keep_if = [&](std::set<std::string>& keys, bool belongs) {
    belongs ? static_cast<void>(keys.insert(key)) : static_cast<void>(keys.erase(key));
  };
  keep_if(site.behind, item != nullptr && (report == nullptr || report->state != State::applied ||
                                           report->digest != item->digest));
  keep_if(site.leaving, item == nullptr && report != nullptr && report->state != State::kept);
  Touch& touch = touches_[site.location.name];
  if (!touch.whole) touch.keys.insert(key);
}

void Sites::record(Site& site, const std::string& key, std::optional<Report> report) {
  if (const Report* old = site.report_on(key)) site.status_bytes -= old->status.size();
  if (report) {
    tidy(*report, max_site_status_bytes - site.status_bytes);
    site.status_bytes += report->status.size();
    site.reports[key] = std::move(*report);
  } else {
    site.reports.erase(key);
  }
  judge(site, key);
}

void Sites::clear_reports(Site& site) {
  touches_[site.location.name].whole = true;
  const auto old = std::exchange(site.reports, {});
  for (const auto& [key, report] : old) judge(site, key);
  site.status_bytes = 0;
  site.session = 0;
}

void Sites::set_contact(Site& site, Contact contact) {
  if (std::exchange(site.contact, contact) != contact) touches_[site.location.name].whole = true;
}

void Sites::expect_by(Site& site, Instant now) {
  site.silent_at = now + site.silence;
  next_expiry_ = std::min(next_expiry_, site.silent_at);
}

Result<Receipt> Sites::hear(const std::string& name, Reports reports, Instant now) {
  const auto found = sites_.find(name);
  if (found == sites_.end()) {
    return fail(Code::not_found, "the hub has no Location named {}; create it there", name);
  }
  Site& site = found->second;
  const bool is_stranger = !reports.hub.empty() && reports.hub != hub_id_;
  if (!is_stranger && !reports.first && (site.session == 0 || reports.session != site.session)) {
    return fail(Code::conflict, "the hub does not know this session");
  }
  site.last_heard = now;
  // Otherwise a site that never gets as far as a whole report would keep its last stored status.
  if (reports.complete || is_stranger) expect_by(site, now);
  if (is_stranger) {
    if (site.contact != Contact::other_hub) clear_reports(site);
    set_contact(site, Contact::other_hub);
    return Receipt{site.silence, std::nullopt};
  }

  if (reports.first) clear_reports(site);
  site.session = reports.session;
  for (const std::string& key : reports.gone) {
    if (site.reports.contains(key)) record(site, key, std::nullopt);
  }
  for (auto& [key, report] : reports.changed) {
    if (key.size() > max_key_bytes ||
        (site.reports.size() >= max_site_reports && !site.reports.contains(key))) {
      clear_reports(site);
      set_contact(site, Contact::silent);
      return fail(Code::too_large, "a site may report on {} objects, with names of {} bytes",
                  max_site_reports, max_key_bytes);
    }
    record(site, key, std::move(report));
  }
  if (reports.complete || site.contact != Contact::silent) {
    set_contact(site, reports.complete ? Contact::online : Contact::awaited);
  }
  if (site.bundle->is_too_large) return Receipt{site.silence, std::nullopt};
  return Receipt{site.silence, site.bundle->sum};
}

Instant Sites::expire(Instant now) {
  if (now < next_expiry_) return next_expiry_;
  next_expiry_ = never;
  for (auto& [name, site] : sites_) {
    if (site.silent_at <= now) {
      set_contact(site, Contact::silent);
    } else {
      next_expiry_ = std::min(next_expiry_, site.silent_at);
    }
  }
  return next_expiry_;
}

void Sites::forget_reports(Instant now) {
  for (auto& [name, site] : sites_) {
    clear_reports(site);
    site.contact = Contact::awaited;
    site.last_heard.reset();
    expect_by(site, now);
  }
}

}  // namespace keelson::placement
