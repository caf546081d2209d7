#include "controllers/hub/verdicts.h"

#include <absl/strings/str_join.h>

#include <algorithm>

#include "api/schema/cause.h"

namespace keelson::hub {
namespace {

using controllers::Condition;
using placement::Contact;
using placement::Load;
using placement::Mailbox;
using placement::Report;
using placement::Site;
using placement::State;

constexpr size_t max_condition_bytes = 2048;

Condition condition_of(std::string type, bool holds, std::string reason, std::string_view message) {
  return {std::move(type), holds ? Condition::Status::yes : Condition::Status::no,
          std::move(reason), schema::shorten(message, max_condition_bytes)};
}

Condition ready(std::string reason, std::string_view message = {}) {
  return condition_of("Ready", true, std::move(reason), message);
}

Condition not_ready(std::string reason, std::string_view message) {
  return condition_of("Ready", false, std::move(reason), message);
}

std::string contact_name(const Site& site) {
  if (site.contact == Contact::other_hub) return "OtherHub";
  return site.is_online() ? "Online" : "Silent";
}

struct Progress {
  placement::Placement::Status status;
  std::string first_stale;
  std::string first_problem;
};

// Empty if it is only on its way.
std::string problem_with(const Site& site, const std::string& key) {
  const Report* report = site.report_on(key);
  if (report == nullptr || (report->state != State::clash && report->state != State::failed)) {
    return {};
  }
  return fmt::format("{} at {}: {}", placement::ObjectKey::parse(key).title(), site.location.name,
                     report->message);
}

void count_site(const Site& site, const Load& load, Progress& progress) {
  ++progress.status.matching;
  if (!site.is_online()) {
    if (progress.status.stale++ == 0) progress.first_stale = site.location.name;
    return;
  }
  bool is_current = site.leaving.empty();
  for (const std::string& key : site.behind) {
    if (find_item(load.items, key) == nullptr) continue;
    is_current = false;
    if (progress.first_problem.empty()) progress.first_problem = problem_with(site, key);
    if (!progress.first_problem.empty()) break;
  }
  if (is_current) ++progress.status.up_to_date;
}

Condition readiness(const Load& load, const Progress& progress) {
  const auto& status = progress.status;
  if (!load.run_by_hub.empty()) return not_ready("RunsOnHub", load.run_by_hub.front());
  if (!load.unknown.empty()) {
    return not_ready("UnknownResource", fmt::format("the hub has no cluster-scoped resource {}",
                                                    absl::StrJoin(load.unknown, ", ")));
  }
  if (status.matching == 0) return not_ready("NoLocations", "no Location matches its selectors");
  if (status.objects == 0) return not_ready("NoObjects", "no object matches its selectors");
  const std::string count =
      fmt::format("{} of {} Locations are up to date", status.up_to_date, status.matching);
  if (status.up_to_date == status.matching) return ready("UpToDate", count);
  if (!progress.first_problem.empty()) {
    return not_ready("NotApplied", fmt::format("{}; {}", count, progress.first_problem));
  }
  if (status.stale == 0) return not_ready("Delivering", count);
  return not_ready("Stale", fmt::format("{}; {} not in contact, such as {}", count, status.stale,
                                        progress.first_stale));
}

Mailbox::Wanted wanted_entry(const Site& site, const placement::Item& item) {
  Mailbox::Wanted wanted{item.name.resource, item.name.ns, item.name.name, item.generation, {}};
  for (const placement::LoadPtr& load : site.bundle->loads) {
    if (find_item(load->items, item.key) != nullptr) wanted.placements.push_back(load->placement);
  }
  return wanted;
}

Mailbox::Reported reported_entry(const Site& site, const std::string& key, const Report& report) {
  placement::ObjectKey name = placement::ObjectKey::parse(key);
  const placement::Item* item = find_item(site.bundle->items, key);
  if (item == nullptr) {
    // What has left the mailbox shows no status, even if the site is away and has not heard.
    const bool has_heard = report.state == State::removing || report.state == State::kept;
    return {std::move(name.resource), std::move(name.ns), std::move(name.name),
            has_heard ? report.state : State::removing, has_heard ? report.message : ""};
  }
  const bool up_to_date = site.has_applied(*item);
  return {.resource = std::move(name.resource),
          .ns = std::move(name.ns),
          .name = std::move(name.name),
          .state = report.state,
          .message = report.message,
          .generation = report.generation,
          .up_to_date = up_to_date,
          .ready = up_to_date && report.ready,
          .status = report.status.empty() ? Json() : Json::parse(report.status, nullptr, false)};
}

}  // namespace

std::optional<Verdict> judge_location(const Site& site) {
  if (site.contact == Contact::awaited && !site.bundle->is_too_large) return std::nullopt;
  Condition condition = ready(contact_name(site));
  if (site.contact == Contact::other_hub) {
    condition = not_ready(contact_name(site),
                          "the site follows a hub with another store, and keeps what it has from "
                          "that; its log says how to make it follow this one");
  } else if (site.bundle->is_too_large) {
    // Before silence, since a site that has never had a mailbox has nothing to report.
    condition =
        not_ready("TooLarge",
                  fmt::format("its Placements select more than {} objects or {} MiB, so the site "
                              "gets no changes until they select less",
                              placement::max_mailbox_objects, placement::max_mailbox_bytes >> 20));
  } else if (!site.is_online()) {
    condition = not_ready(contact_name(site), "the site does not report; it keeps what it has");
  }
  return Verdict{.generation = site.location.generation, .conditions = {std::move(condition)}};
}

std::map<std::string, Verdict> judge_placements(
    const std::map<std::string, placement::Fleet::Binding>& placements,
    const placement::Sites& sites) {
  absl::flat_hash_map<const Load*, Progress> progress;
  for (const auto& [name, site] : sites.all()) {
    for (const auto& load : site.bundle->loads) count_site(site, *load, progress[load.get()]);
  }
  std::map<std::string, Verdict> verdicts;
  for (const auto& [name, binding] : placements) {
    const Load& load = *binding.load;
    Progress& made = progress[&load];
    made.status.objects = std::ssize(load.items);
    Verdict& verdict = verdicts[name] = {
        binding.generation, controllers::encode_fields(made.status), {readiness(load, made)}};
    if (load.run_by_hub.empty()) continue;
    verdict.conditions.push_back(
        condition_of("RunsOnHub", true, "NotInert", absl::StrJoin(load.run_by_hub, "; ")));
  }
  return verdicts;
}

Verdict judge_summary(int64_t generation, const Result<summary::StatusSummary::Status>& status) {
  if (!status) {
    return {.generation = generation, .conditions = {not_ready("Invalid", status.error().message)}};
  }
  Condition condition = ready("Complete");
  if (status->failed > 0) {
    condition = not_ready("ExpressionFailed", status->errors.front().message);
  } else if (status->stale > 0) {
    condition = not_ready("Stale", fmt::format("{} of {} Locations are not in contact",
                                               status->stale, status->locations));
  }
  return {generation, controllers::encode_fields(*status), {std::move(condition)}};
}

Json mailbox_of(const Site& site, Extent extent) {
  controllers::Resource<Mailbox> mailbox(site.location.name);
  mailbox.metadata.uid = site.location.uid;
  mailbox.metadata.labels = site.location.labels;
  mailbox.metadata.created = site.location.created;
  for (const auto& load : site.bundle->loads) mailbox.spec.placements.push_back(load->placement);
  mailbox.status.contact = contact_name(site);
  if (site.contact == Contact::silent && site.last_heard) {
    const auto ago = placement::Steady::now() - *site.last_heard;
    mailbox.status.last_heard =
        std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now() - ago);
  }
  mailbox.status.objects = std::ssize(site.bundle->items);
  mailbox.status.up_to_date = mailbox.status.objects - std::ssize(site.behind);
  if (extent == Extent::everything) {
    for (const auto& item : site.bundle->items) {
      mailbox.spec.objects.push_back(wanted_entry(site, *item));
    }
    const std::map<std::string, Report> ordered(site.reports.begin(), site.reports.end());
    for (const auto& [key, report] : ordered) {
      mailbox.status.reports.push_back(reported_entry(site, key, report));
    }
  }
  return controllers::encode(mailbox).to_json();
}

}  // namespace keelson::hub
